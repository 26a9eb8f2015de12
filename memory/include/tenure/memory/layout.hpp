// Where memory lies, and the part of it that a copy takes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tenure {

/// Owners and views are of the first two kinds. The third is ordinary host memory.
enum class MemoryKind : std::uint8_t { device, pinned, pageable };

/// Every owner's memory starts at a multiple of this, unless it was adopted.
inline constexpr std::size_t kAlignment = 256;
/// And at a multiple of this, which CUDA's textures need, unless less was asked for.
inline constexpr std::size_t kDefaultAlignment = 512;
inline constexpr std::size_t kMaxAlignment = std::size_t{2} << 20;
/// The rows of a `PitchedPtr` start at multiples of this: a GPU's cache line, which textures
/// accept.
inline constexpr std::size_t kPitchAlignment = 128;

/// Asks that memory start at a multiple of `bytes`. The call that takes it throws `InvalidArgument`
/// unless that is a power of two, and at most `kMaxAlignment`.
struct Alignment {
  explicit constexpr Alignment(std::size_t multiple) noexcept : bytes(multiple) {}

  std::size_t bytes;
};

/// A rectangle to copy, in elements. A pitch is the distance between the starts of two rows; 0
/// means `columns`.
struct Copy2D {
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::size_t from_pitch = 0;
  std::size_t to_pitch = 0;
};

}  // namespace tenure
