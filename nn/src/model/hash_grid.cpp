#include "layers/hash_grid.hpp"

#include <array>

#include "uniform.hpp"

namespace tenure {

using namespace detail;

HashGrid HashGrid::random(std::int64_t inputs, const HashGridOptions& options) {
  static constexpr const char* kOperation = "HashGrid::random";
  const auto require_within = [](const char* name, std::int64_t value, std::int64_t least,
                                 std::int64_t most) {
    if (value < least || value > most)
      fail(kOperation, name, " must be from ", least, " to ", most, ", not ", value);
  };
  require_within("inputs", inputs, 2, kMaxAxes);
  require_within("levels", options.levels, 1, kMaxLevels);
  require_within("features", options.features, 1, kMaxFeatures);
  if (!options.is_dense) require_within("log2_entries", options.log2_entries, 3, 30);
  require_within("base_resolution", options.base_resolution, 1, 1 << 24);

  HashGrid grid{
      .inputs = inputs, .features = options.features, .interpolation = options.interpolation};
  double weights = 0;
  for (std::int64_t level = 0; level < options.levels; ++level) {
    // In float32, as tiny-cuda-nn has it: a scale that is nearly whole decides a level's size.
    const float growth = std::exp2(static_cast<float>(level) * std::log2(options.per_level_scale));
    const float scale = (growth * static_cast<float>(options.base_resolution)) - 1;
    if (!(scale >= 0 && scale <= kMaxGridScale)) {
      fail(kOperation, "with per_level_scale ", options.per_level_scale, ", level ", level,
           " would have the resolution ", scale + 1, ", which is not from 1 to 2^30");
    }
    double entries = 8 * std::ceil(vertices_of(scale, inputs) / 8);
    if (!options.is_dense)
      entries = std::min(entries, static_cast<double>(1 << options.log2_entries));
    weights += entries * static_cast<double>(options.features);
    if (weights > kMaxWeights)
      fail(kOperation, "by level ", level, ", the grid would have over ", kMaxWeights, " weights");
    grid.scales.push_back(scale);
    grid.entries.push_back(static_cast<std::int64_t>(entries));
  }
  grid.weights = uniform({static_cast<std::int64_t>(weights)}, 1e-4F, options.seed);
  Model{Stack{{grid}}}.validate();
  return grid;
}

std::string_view name_of(Interpolation interpolation) {
  constexpr std::array kNames{"linear", "smoothstep", "nearest"};
  return name_among(kNames, interpolation, "an interpolation");
}

}  // namespace tenure
