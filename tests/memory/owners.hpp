#pragma once

#include <cstddef>
#include <numeric>
#include <vector>

#include "support/testing.hpp"

namespace tenure::testing {

inline constexpr std::size_t kMiB = 1 << 20;

/// Calls `action` three times, each with a function that makes one kind of owner from a count.
template <class T = int, class Action>
void for_each_owner(const OnDevice& on, const Action& action) {
  BOOST_TEST_CONTEXT("DevicePtr") {
    action([&](std::size_t count) { return DevicePtr<T>(on.device, count); });
  }
  BOOST_TEST_CONTEXT("HostPinnedPtr") {
    action([&](std::size_t count) { return HostPinnedPtr<T>(on.device, count); });
  }
  BOOST_TEST_CONTEXT("PoolPtr") {
    action([&](std::size_t count) { return PoolPtr<T>(on.pool, count, on.stream); });
  }
}

template <class Action>
void for_each_pair_of_owners(const OnDevice& on, const Action& action) {
  for_each_owner(on, [&](const auto& make_source) {
    for_each_owner(on, [&](const auto& make_target) { action(make_source, make_target); });
  });
}

inline std::vector<int> count_from(int first, std::size_t count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

}  // namespace tenure::testing
