// The 16-bit floats. They are for storage: arithmetic goes through float. As with a float,
// one that is declared without a value is uninitialised.
#pragma once

#include <cstdint>
#include <cstring>

#include <tenure/tensor/detail/host_device.hpp>

namespace tenure {

namespace detail {

/// `std::bit_cast`, which device code lacks.
template <class To, class From>
TENURE_HOST_DEVICE To same_bits(From from) noexcept {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof(to));
  return to;
}

/// `value >> shift`, rounded to nearest with ties to even.
TENURE_HOST_DEVICE constexpr std::uint32_t shift_rounding(std::uint32_t value,
                                                          unsigned shift) noexcept {
  return (value + (1U << (shift - 1)) - 1 + ((value >> shift) & 1)) >> shift;
}

}  // namespace detail

/// IEEE binary16, laid out as CUDA's `__half`. Conversion rounds to nearest, ties to even.
struct Half {
  std::uint16_t bits;

  Half() = default;
  TENURE_HOST_DEVICE explicit Half(float value) noexcept {
    const auto wide = detail::same_bits<std::uint32_t>(value);
    const std::uint32_t magnitude = wide & 0x7FFF'FFFF;
    const std::uint32_t exponent = magnitude >> 23;
    std::uint32_t narrow = 0;
    if (magnitude > 0x7F80'0000) {
      narrow = 0x7FFF;  // NaN
    } else if (exponent >= 127 + 16) {
      narrow = 0x7C00;  // Infinity
    } else if (exponent >= 127 - 14) {
      narrow = detail::shift_rounding(magnitude - ((127U - 15) << 23), 13);
    } else if (exponent >= 127 - 25) {  // Subnormal
      narrow = detail::shift_rounding((magnitude & 0x7F'FFFF) | 0x80'0000, 126 - exponent);
    }
    bits = static_cast<std::uint16_t>(((wide >> 16) & 0x8000) | narrow);
  }

  TENURE_HOST_DEVICE operator float() const noexcept {
    const std::uint32_t magnitude = bits & 0x7FFFU;
    const std::uint32_t rebias = magnitude >= 0x7C00 ? 255 - 31 : 127 - 15;
    const float value = magnitude < 0x400
                            ? static_cast<float>(magnitude) * 0x1p-24F
                            : detail::same_bits<float>((magnitude << 13) + (rebias << 23));
    return (bits & 0x8000) != 0 ? -value : value;
  }
};

/// A float's upper 16 bits, laid out as CUDA's `__nv_bfloat16`. Rounds to nearest, ties to even.
struct BFloat16 {
  std::uint16_t bits;

  BFloat16() = default;
  TENURE_HOST_DEVICE explicit BFloat16(float value) noexcept {
    const auto wide = detail::same_bits<std::uint32_t>(value);
    const bool is_nan = (wide & 0x7FFF'FFFF) > 0x7F80'0000;
    bits = static_cast<std::uint16_t>(is_nan ? 0x7FFF : detail::shift_rounding(wide, 16));
  }

  TENURE_HOST_DEVICE operator float() const noexcept {
    return detail::same_bits<float>(std::uint32_t{bits} << 16);
  }
};

}  // namespace tenure
