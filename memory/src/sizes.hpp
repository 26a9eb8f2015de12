// Checks of the sizes and alignments that callers ask for.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <limits>
#include <optional>

#include <tenure/internal/fail.hpp>
#include <tenure/memory/layout.hpp>

namespace tenure::detail {

/// `count * element_size`. Throws `OutOfMemory` unless that can be padded without wrapping.
inline std::size_t checked_bytes(const char* operation, std::size_t count,
                                 std::size_t element_size) {
  constexpr std::size_t kMost = std::numeric_limits<std::ptrdiff_t>::max();
  const bool is_modest = (count | element_size) >> 31 == 0;  // Spares most calls the division.
  if (!is_modest && element_size != 0 && count > kMost / element_size) {
    fail<OutOfMemory>(operation, count, " elements of ", element_size,
                      " bytes exceed the address space");
  }
  return count * element_size;
}

/// What was asked for, but no less than `least`.
inline std::size_t checked_alignment(const char* operation, std::optional<Alignment> asked,
                                     std::size_t least) {
  if (!asked) return least;
  if (!std::has_single_bit(asked->bytes) || asked->bytes > kMaxAlignment) {
    fail(operation, "cannot align to ", asked->bytes, " bytes; that must be a power of two up to ",
         kMaxAlignment);
  }
  return std::max(asked->bytes, least);
}

}  // namespace tenure::detail
