#pragma once

#include <tenure/nn.hpp>

namespace fields {

/// From a point in the unit cube to its distance from a surface, which is negative inside.
inline tenure::Model distance_model() {
  using namespace tenure;
  const HashGrid grid = HashGrid::random(
      3, {.levels = 12, .log2_entries = 18, .base_resolution = 8, .per_level_scale = 1.35F});
  // The point itself goes along, so that the field has a slope from the start.
  return {
      Stack{{Parallel{{grid, Identity{}}},
             make_mlp({grid.outputs() + 3, 64, 64, 1}, {.activation = Activation::silu}).root}}};
}

}  // namespace fields
