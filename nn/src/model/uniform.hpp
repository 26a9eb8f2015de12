#pragma once

#include <cstdint>
#include <vector>

#include <tenure/internal/random.hpp>
#include <tenure/nn/parameter.hpp>

namespace tenure::detail {

/// Random numbers within `bound` of zero.
inline Parameter uniform(const Shape& shape, float bound, std::uint64_t seed) {
  std::vector<float> values(static_cast<std::size_t>(shape.elements()));
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = bound * ((2 * random_unit<float>(seed, i)) - 1);
  }
  return {shape, values};
}

}  // namespace tenure::detail
