#pragma once

#include <cstddef>
#include <vector>

#include "timeline.hpp"

namespace tenure::detail {

/// The latest epoch in which each byte was used. Its size is bounded: past that, neighbours merge,
/// which can only add bytes or make their epochs later.
class IntervalMap {
 public:
  static constexpr std::size_t kMostIntervals = 4096;

  [[nodiscard]] std::size_t size() const noexcept { return intervals_.size(); }
  /// The latest epoch of any byte in [begin, end), or 0.
  [[nodiscard]] Epoch latest(std::size_t begin, std::size_t end) const noexcept;

  /// Makes room for `count` calls of `note`.
  void reserve(std::size_t count);
  /// It may forget the epochs up to `finished`.
  void note(std::size_t begin, std::size_t end, Epoch epoch, Epoch finished) noexcept;
  /// Forgets the intervals that lie wholly within [begin, end).
  void erase_within(std::size_t begin, std::size_t end) noexcept;

 private:
  struct Interval {
    std::size_t begin;
    std::size_t end;
    Epoch epoch;
  };

  void compact(Epoch finished) noexcept;

  /// Sorted and disjoint.
  std::vector<Interval> intervals_;
};

}  // namespace tenure::detail
