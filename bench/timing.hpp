// What the timing programs of bench/run share.
#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

namespace bench {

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

}  // namespace bench
