// What the timing programs of bench/run share.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <stdexcept>
#include <vector>

namespace bench {

inline void require(bool holds) {
  if (!holds) throw std::runtime_error("the result is wrong");
}

/// The wall time of `work`, in microseconds.
template <class Work>
double microseconds(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

inline double median(std::vector<double> times) {
  std::ranges::sort(times);
  return times[times.size() / 2];
}

/// The median time of `work`, after one run to warm up.
template <class Work>
double median_microseconds(int repeats, const Work& work) {
  work();
  std::vector<double> times(repeats);
  for (double& time : times) time = microseconds(work);
  return median(times);
}

/// The median times of two works that take turns, so that a drift in speed touches both.
template <class Ours, class Theirs>
std::array<double, 2> medians_in_turn(int repeats, const Ours& ours, const Theirs& theirs) {
  theirs();
  std::array<std::vector<double>, 2> times;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    times[0].push_back(microseconds(ours));
    times[1].push_back(microseconds(theirs));
  }
  return {median(times[0]), median(times[1])};
}

}  // namespace bench
