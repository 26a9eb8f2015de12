#pragma once

#include <algorithm>
#include <vector>

#include "interval_map.hpp"
#include "stream_state.hpp"

namespace tenure::detail {

/// Which streams have read and written which bytes of one allocation, and in which epochs. It may
/// overstate a use, which costs only a needless wait. Not thread-safe.
class UseLog {
 public:
  /// Begins a use, whose work is yet to be queued. It may widen `footprint`; give `close` the same.
  void open(StreamState& stream, Footprint& footprint, Access access);
  void close(StreamState& stream, const Footprint& footprint, Access access, Epoch epoch) noexcept;
  /// Forgets the closed uses that an open write has been made to follow, and so stands in for.
  void forget_covered_by(const Footprint& write) noexcept;

  /// Calls `visit(stream, epoch)` for the work on other streams than `except` that a new use must
  /// follow. For a use that is still open, that is all the work that its stream has queued.
  template <class Visit>
  void for_each_conflict(const Footprint& footprint, Access access, const StreamState* except,
                         const Visit& visit) const {
    for (const Track& track : tracks_) {
      if (track.stream.get() == except) continue;
      if (const Epoch epoch = track.conflict_with(footprint, access)) visit(track.stream, epoch);
    }
  }

  /// Forgets the uses on `stream`, and those that are known to have finished. Calls no driver.
  void forget_settled(const StreamState* stream) noexcept;
  void clear() noexcept { tracks_.clear(); }
  [[nodiscard]] bool empty() const noexcept { return tracks_.empty(); }
  [[nodiscard]] bool has_open_use() const noexcept {
    return std::ranges::any_of(tracks_, [](const Track& track) { return !track.open.empty(); });
  }

 private:
  /// The uses by one stream that have one access and, if they are striped, the same columns.
  struct Track {
    StreamPtr stream;
    Access access;
    Stripes stripes;
    /// Where the stripes start within their pitch.
    std::size_t phase;
    IntervalMap closed;
    std::vector<Footprint> open;

    [[nodiscard]] bool has_stripes_of(const Footprint& footprint) const noexcept;
    [[nodiscard]] bool misses_stripes_of(const Footprint& footprint) const noexcept;
    /// The epoch that such a use must follow, or 0.
    [[nodiscard]] Epoch conflict_with(const Footprint& footprint, Access next) const;
    [[nodiscard]] Epoch latest() const noexcept { return closed.latest(0, SIZE_MAX); }
  };

  static constexpr std::size_t kFewTracks = 8;
  /// Past this many tracks, new columns count as whole rows.
  static constexpr std::size_t kMostTracksWithStripes = 256;

  Track* find(const StreamState& stream, const Footprint& footprint, Access access) noexcept;
  Track& add_track(StreamState& stream, Footprint& footprint, Access access);

  std::vector<Track> tracks_;
  std::size_t size_to_prune_at_ = kFewTracks;
};

}  // namespace tenure::detail
