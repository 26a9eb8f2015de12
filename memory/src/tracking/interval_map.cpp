#include "interval_map.hpp"

#include <algorithm>
#include <array>

namespace tenure::detail {

Epoch IntervalMap::latest(std::size_t begin, std::size_t end) const noexcept {
  Epoch epoch = 0;
  for (auto next = std::ranges::upper_bound(intervals_, begin, {}, &Interval::end);
       next != intervals_.end() && next->begin < end; ++next) {
    epoch = std::max(epoch, next->epoch);
  }
  return epoch;
}

void IntervalMap::reserve(std::size_t count) {
  // Each call adds at most two, by splitting an interval.
  const std::size_t needed = std::min(intervals_.size() + (2 * count), kMostIntervals);
  if (needed <= intervals_.capacity()) return;
  intervals_.reserve(std::clamp(2 * intervals_.capacity(), needed, kMostIntervals));
}

void IntervalMap::note(std::size_t begin, std::size_t end, Epoch epoch, Epoch finished) noexcept {
  if (intervals_.size() + 2 > kMostIntervals) compact(finished);
  // Threads may come here in another order than that of their epochs.
  Interval middle{begin, end, std::max(epoch, latest(begin, end))};

  // These overlap the new interval, or touch it.
  const auto first = std::ranges::lower_bound(intervals_, begin, {}, &Interval::end);
  const auto last = std::ranges::upper_bound(first, intervals_.end(), end, {}, &Interval::begin);
  std::array<Interval, 3> parts{};
  std::size_t count = 0;
  if (first != last && first->begin < begin) {
    if (first->epoch == middle.epoch) {
      middle.begin = first->begin;
    } else {
      parts[count++] = {first->begin, begin, first->epoch};
    }
  }
  parts[count++] = middle;
  if (first != last && last[-1].end > end) {
    if (last[-1].epoch == middle.epoch) {
      parts[count - 1].end = last[-1].end;
    } else {
      parts[count++] = {end, last[-1].end, last[-1].epoch};
    }
  }

  const std::size_t in_place = std::min(count, static_cast<std::size_t>(last - first));
  const auto rest = intervals_.erase(std::copy_n(parts.begin(), in_place, first), last);
  intervals_.insert(rest, parts.begin() + in_place, parts.begin() + count);
}

void IntervalMap::erase_within(std::size_t begin, std::size_t end) noexcept {
  const auto first = std::ranges::lower_bound(intervals_, begin, {}, &Interval::begin);
  intervals_.erase(first,
                   std::ranges::upper_bound(first, intervals_.end(), end, {}, &Interval::end));
}

void IntervalMap::compact(Epoch finished) noexcept {
  std::erase_if(intervals_, [finished](const Interval& used) { return used.epoch <= finished; });
  const std::size_t count = intervals_.size();
  if (count <= kMostIntervals / 2) return;
  for (std::size_t index = 0; index < count; index += 2) {
    const Interval lower = intervals_[index];
    const Interval upper = intervals_[std::min(index + 1, count - 1)];
    intervals_[index / 2] = {lower.begin, upper.end, std::max(lower.epoch, upper.epoch)};
  }
  intervals_.resize((count + 1) / 2);
}

}  // namespace tenure::detail
