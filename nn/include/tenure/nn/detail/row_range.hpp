#pragma once

#include <cstdint>

namespace tenure::detail {

/// `count` places from `first` in an order of `total` rows.
struct RowRange {
  std::int64_t first;
  std::int64_t count;
  std::int64_t total;
  bool shuffled = false;
  std::uint64_t key = 0;
};

}  // namespace tenure::detail
