#pragma once

#include <cstdint>

namespace tenure::detail {

/// One out-of-range index, as a kernel found it.
struct BadIndex {
  int found = 0;
  std::int64_t position = 0;
  std::int64_t value = 0;
  std::int64_t limit = 0;
};

}  // namespace tenure::detail
