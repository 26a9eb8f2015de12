// Which cells dropout keeps, on every path. A resumed checkpoint must get the same draws, so they
// cannot change. NVRTC reads this file too.
#pragma once

#include <cmath>
#include <cstdint>

#include <tenure/internal/random.hpp>

namespace tenure::detail {

/// The upper half of the least bits whose `random_unit<float>` is not below the probability.
TENURE_HOST_DEVICE inline std::uint32_t least_kept_draw(float probability) {
  return static_cast<std::uint32_t>(std::ceil(probability * 0x1p24F)) << 8;
}

TENURE_HOST_DEVICE inline bool is_kept(std::uint64_t key, std::int64_t draw, std::uint32_t least) {
  // The last step of `scramble` changes none of the bits that count.
  return static_cast<std::uint32_t>(nearly_scramble(counted(key, draw)) >> 32) >= least;
}

}  // namespace tenure::detail
