#pragma once

#include <cstdint>
#include <string_view>

#include <tenure/api.hpp>

namespace tenure {

/// How a `HashGrid` blends the corners of a cell.
enum class Interpolation : std::uint8_t {
  linear,
  /// Its first derivative is continuous, which suits a loss on the inputs' gradient.
  smoothstep,
  /// One corner alone.
  nearest,
};

/// The enumerator's name, such as "smoothstep".
[[nodiscard]] TENURE_API std::string_view name_of(Interpolation interpolation);

}  // namespace tenure
