// Counter-based random numbers: any thread can compute any draw, so both back ends agree.
#pragma once

#include <cstdint>

#include <tenure/tensor/detail/host_device.hpp>

namespace tenure::detail {

inline constexpr std::uint64_t kGoldenRatio = 0x9E37'79B9'7F4A'7C15;

/// `scramble` but for its last step, which leaves the upper 31 bits as they are.
TENURE_HOST_DEVICE constexpr std::uint64_t nearly_scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xBF58'476D'1CE4'E5B9;
  return (bits ^ (bits >> 27)) * 0x94D0'49BB'1331'11EB;
}

/// The finaliser of SplitMix64 (Steele, Lea and Flood, 2014).
TENURE_HOST_DEVICE constexpr std::uint64_t scramble(std::uint64_t bits) {
  bits = nearly_scramble(bits);
  return bits ^ (bits >> 31);
}

/// What `random_bits` scrambles.
TENURE_HOST_DEVICE constexpr std::uint64_t counted(std::uint64_t seed, std::uint64_t counter) {
  return scramble(seed + kGoldenRatio) + ((counter + 1) * kGoldenRatio);
}

/// Draw number `counter` of the sequence `seed`. Also derives a seed for each part of a job.
TENURE_HOST_DEVICE constexpr std::uint64_t random_bits(std::uint64_t seed, std::uint64_t counter) {
  return scramble(counted(seed, counter));
}

/// A uniform draw from [0, 1) that `Real` represents exactly.
template <class Real>
TENURE_HOST_DEVICE Real random_unit(std::uint64_t seed, std::uint64_t counter) {
  constexpr int kDigits = sizeof(Real) == sizeof(double) ? 53 : 24;
  return static_cast<Real>(random_bits(seed, counter) >> (64 - kDigits)) /
         static_cast<Real>(std::uint64_t{1} << kDigits);
}

}  // namespace tenure::detail
