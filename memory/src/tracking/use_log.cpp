#include "use_log.hpp"

#include <algorithm>
#include <ranges>

namespace tenure::detail {
namespace {

std::size_t phase_of(const Footprint& footprint) noexcept {
  return footprint.stripes.pitch == 0 ? 0 : footprint.begin % footprint.stripes.pitch;
}

}  // namespace

bool UseLog::Track::has_stripes_of(const Footprint& footprint) const noexcept {
  return stripes == footprint.stripes && phase == phase_of(footprint);
}

// Stripes of different pitches are taken to meet.
bool UseLog::Track::misses_stripes_of(const Footprint& footprint) const noexcept {
  const auto [pitch, width] = footprint.stripes;
  if (pitch == 0 || pitch != stripes.pitch) return false;
  const std::size_t distance = (phase_of(footprint) + pitch - phase) % pitch;
  return stripes.width <= distance && distance + width <= pitch;
}

Epoch UseLog::Track::conflict_with(const Footprint& footprint, Access next) const {
  if ((access == Access::read && next == Access::read) || misses_stripes_of(footprint)) return 0;
  const bool meets_open_use = std::ranges::any_of(open, [&](const Footprint& used) {
    return used.begin < footprint.end && footprint.begin < used.end;
  });
  const Epoch epoch = closed.latest(footprint.begin, footprint.end);
  return meets_open_use ? std::max(epoch, stream->queued_work()) : epoch;
}

UseLog::Track* UseLog::find(const StreamState& stream, const Footprint& footprint,
                            Access access) noexcept {
  const auto found = std::ranges::find_if(tracks_, [&](const Track& track) {
    return track.stream.get() == &stream && track.access == access &&
           track.has_stripes_of(footprint);
  });
  return found != tracks_.end() ? &*found : nullptr;
}

UseLog::Track& UseLog::add_track(StreamState& stream, Footprint& footprint, Access access) {
  if (tracks_.size() >= size_to_prune_at_) {
    for (const Track& track : tracks_) {
      // The stream's own tracks are left unasked, since work on one stream must cost no event.
      if (track.stream.get() != &stream) std::ignore = track.stream->has_finished(track.latest());
    }
    forget_settled(nullptr);
    size_to_prune_at_ = std::max(kFewTracks, 2 * tracks_.size());
  }
  if (tracks_.size() >= kMostTracksWithStripes && footprint.stripes.pitch != 0) {
    forget_settled(nullptr);
    if (tracks_.size() >= kMostTracksWithStripes) footprint.stripes = {};
    if (Track* track = find(stream, footprint, access)) return *track;
  }
  tracks_.push_back({stream.shared_from_this(), access, footprint.stripes, phase_of(footprint)});
  return tracks_.back();
}

void UseLog::open(StreamState& stream, Footprint& footprint, Access access) {
  Track* known = find(stream, footprint, access);
  Track& track = known != nullptr ? *known : add_track(stream, footprint, access);
  track.closed.reserve(track.open.size() + 1);
  track.open.push_back(footprint);
}

void UseLog::close(StreamState& stream, const Footprint& footprint, Access access,
                   Epoch epoch) noexcept {
  Track& track = *find(stream, footprint, access);
  // The latest use is usually the first to end.
  *std::ranges::find(std::views::reverse(track.open), footprint) = track.open.back();
  track.open.pop_back();
  track.closed.note(footprint.begin, footprint.end, epoch, stream.timeline().finished());
}

void UseLog::forget_covered_by(const Footprint& write) noexcept {
  for (Track& track : tracks_) {
    if (write.stripes.pitch != 0 && !track.has_stripes_of(write)) continue;
    track.closed.erase_within(write.begin, write.end);
  }
}

void UseLog::forget_settled(const StreamState* stream) noexcept {
  std::erase_if(tracks_, [stream](const Track& track) {
    return track.stream.get() == stream ||
           (track.open.empty() && track.latest() <= track.stream->timeline().finished());
  });
}

}  // namespace tenure::detail
