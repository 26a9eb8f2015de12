// Checks of the sizes and alignments that callers ask for.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <optional>

#include <tenure/internal/fail.hpp>
#include <tenure/memory/layout.hpp>

namespace tenure::detail {

/// `count * element_size`. Throws `OutOfMemory` unless that can be padded without wrapping.
inline std::size_t checked_bytes(const char* operation, std::size_t count,
                                 std::size_t element_size) {
  std::ptrdiff_t bytes = 0;
  if (__builtin_mul_overflow(count, element_size, &bytes)) {
    fail<OutOfMemory>(operation, count, " elements of ", element_size,
                      " bytes exceed the address space");
  }
  return static_cast<std::size_t>(bytes);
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
