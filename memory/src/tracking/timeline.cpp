#include "timeline.hpp"

#include <algorithm>
#include <utility>

namespace tenure::detail {

void Timeline::note_finished(Epoch epoch) noexcept {
  for (Epoch known = finished_; known < epoch && !finished_.compare_exchange_weak(known, epoch);) {
  }
}

std::deque<Timeline::End>::const_iterator Timeline::first_at(Epoch epoch) const {
  return std::ranges::lower_bound(ends_, epoch, {}, &End::epoch);
}

bool Timeline::has_spare() const noexcept {
  return !ends_.empty() && ends_.front().epoch <= finished_;
}

Epoch Timeline::record(BackendStream& stream) {
  if (!has_spare() && ends_.size() >= size_to_poll_at_) {
    poll();
    const auto unfinished = static_cast<std::size_t>(ends_.end() - first_at(finished_ + 1));
    size_to_poll_at_ = std::clamp(2 * unfinished, kFewEvents, kMostEvents);
  }
  EventPtr spare;
  if (has_spare()) {
    spare = std::move(ends_.front().event);
    ends_.pop_front();
  }
  // The epoch is closed first, so that whoever has read its number had queued their work.
  End end{close(), nullptr};
  end.event = stream.record_again(std::move(spare));
  (ends_.size() < kMostEvents ? ends_.emplace_back() : ends_.back()) = std::move(end);
  return recorded_ = ends_.back().epoch;
}

Timeline::End Timeline::end_of(Epoch epoch) const {
  return epoch <= finished_ ? End{epoch, nullptr} : *first_at(epoch);
}

void Timeline::poll() {
  const auto first = first_at(finished_ + 1);
  if (first == ends_.end()) return;
  const auto is_ready = [](const End& end) { return end.event->ready(); };
  const auto last = std::prev(ends_.cend());
  const auto unfinished =
      is_ready(*last) ? ends_.cend() : std::partition_point(first, last, is_ready);
  if (unfinished != first) note_finished(std::prev(unfinished)->epoch);
}

void Timeline::clear() {
  note_finished(UINT64_MAX - 1);
  ends_.clear();
}

}  // namespace tenure::detail
