#pragma once

#include <cstdint>
#include <string_view>

#include <tenure/nn.hpp>

namespace bench {

/// "image" and "volume" have a grid. "narrow64" and "narrow128" have none.
inline tenure::Model field_model(std::string_view name) {
  using namespace tenure;
  if (name.starts_with("narrow")) {
    const std::int64_t width = name == "narrow64" ? 64 : 128;
    return make_mlp({32, width, width, width, 16}, {.bias = false});
  }
  const bool is_image = name == "image";
  const HashGrid grid = HashGrid::random(
      is_image ? 2 : 3, {.log2_entries = is_image ? 15 : 19, .per_level_scale = 1.5F});
  return {
      Stack{{grid, make_mlp({grid.outputs(), 64, 64, is_image ? 3 : 4}, {.bias = false}).root}}};
}

}  // namespace bench
