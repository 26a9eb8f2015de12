#include "encodings.hpp"

#include <algorithm>
#include <cmath>

#include <tenure/internal/random.hpp>
#include <tenure/internal/round_up.hpp>

namespace tenure::detail::tiny_cuda_nn {
namespace {

HashGrid read_grid(const Config& config, bool is_dense, std::int64_t inputs, std::uint64_t seed) {
  std::ignore = config.choice("hash", "CoherentPrime", {"CoherentPrime"});
  config.require_off("stochastic_interpolation");
  config.require_off("fixed_point_pos");
  config.require_off("n_features");
  config.require_off("n_grid_features");
  const auto blend = config.choice("interpolation", "Linear", {"Linear", "Smoothstep", "Nearest"});
  HashGridOptions options{
      .levels = config.count("n_levels", 16),
      .features = config.count("n_features_per_level", 2),
      .log2_entries = config.count("log2_hashmap_size", 19),
      .base_resolution = config.count("base_resolution", 16),
      .interpolation = blend == "Linear"       ? Interpolation::linear
                       : blend == "Smoothstep" ? Interpolation::smoothstep
                                               : Interpolation::nearest,
      .is_dense = config.choice("type", is_dense ? "Dense" : "Hash", {"Hash", "Dense"}) == "Dense",
      .seed = seed};
  if (options.is_dense && options.levels > 1) {  // By default, the last level has 256 vertices.
    options.per_level_scale = std::exp(std::log(256 / static_cast<float>(options.base_resolution)) /
                                       static_cast<float>(options.levels - 1));
  }
  options.per_level_scale =
      static_cast<float>(config.real("per_level_scale", options.per_level_scale));
  return HashGrid::random(inputs, options);
}

Scaling uniform_scaling(std::int64_t width, double factor, double offset) {
  return {Parameter::filled({width}, 0), Parameter::filled({width}, static_cast<float>(factor)),
          Parameter::filled({width}, static_cast<float>(offset))};
}

Layer read_leaf(const Config& config, std::string_view type, std::int64_t inputs,
                std::uint64_t seed) {
  if (type.ends_with("Grid")) return read_grid(config, type == "DenseGrid", inputs, seed);
  if (type == "Frequency") return Frequency{inputs, config.count("n_frequencies", 12)};
  if (type == "TriangleWave") return TriangleWave{inputs, config.count("n_frequencies", 12)};
  if (type == "OneBlob") return OneBlob{inputs, config.count("n_bins", 16)};
  if (type == "SphericalHarmonics") return SphericalHarmonics{config.count("degree", 4)};
  return uniform_scaling(inputs, config.real("scale", 1), config.real("offset", 0));
}

Leaves read_part(const Config& config, const Columns& columns, std::uint64_t seed);

Leaves read_composite(const Config& config, const Columns& columns, std::uint64_t seed) {
  std::ignore = config.choice("reduction", "Concatenation", {"Concatenation"});
  const std::vector<Config> parts = config.objects("nested");
  std::int64_t rest = columns.count;
  for (const Config& part : parts) rest -= part.count("n_dims_to_encode", 0);
  if (std::ranges::count(parts, false,
                         [](const Config& part) { return part.has("n_dims_to_encode"); }) > 1)
    fail(kImport, "in ", config.place(), ", only one encoding may omit \"n_dims_to_encode\"");

  Leaves all;
  std::int64_t first = 0;
  for (const Config& part : parts) {
    first = part.count("dims_to_encode_begin", first);
    const std::int64_t count = part.count("n_dims_to_encode", std::max<std::int64_t>(rest, 0));
    if (first + count > columns.count)
      fail(kImport, part.place(), " takes ", count, " inputs from input ", first, " of ",
           columns.count);
    if (count == 0) continue;
    const Leaves own = read_part(part, {columns.inputs, columns.first + first, count},
                                 random_bits(seed, all.size()));
    for (const Leaf& leaf : own) {
      const auto* grid = std::get_if<HashGrid>(&leaf.layer);
      if (grid != nullptr && !all.empty()) pad_to_multiple(all, grid->features);
    }
    all.insert(all.end(), own.begin(), own.end());
    first += count;
  }
  if (all.empty()) fail(kImport, config.place(), " encodes no input");
  return all;
}

Leaves read_part(const Config& config, const Columns& columns, std::uint64_t seed) {
  const std::string_view type =
      config.choice("otype", "OneBlob",
                    {"HashGrid", "DenseGrid", "Grid", "Frequency", "TriangleWave", "OneBlob",
                     "SphericalHarmonics", "Identity", "Composite"});
  if (type == "Composite") return read_composite(config, columns, seed);
  const Layer layer = read_leaf(config, type, columns.count, seed);
  try {
    return {{layer, columns, Model{Stack{{layer}}}.output_shape({1, columns.count})[1]}};
  } catch (const InvalidArgument& error) {
    fail(kImport, config.place(), " is unsound: ", error.what());
  }
}

}  // namespace

Leaves read_encoding(const Config& config, std::int64_t inputs, std::uint64_t seed) {
  return read_part(config, {inputs, 0, inputs}, seed);
}

std::int64_t padded_width(const Leaves& leaves) {
  std::int64_t width = 0;
  for (const Leaf& leaf : leaves) width += leaf.outputs + leaf.padding;
  return width;
}

void pad_to_multiple(Leaves& leaves, std::int64_t multiple) {
  const std::int64_t width = padded_width(leaves);
  leaves.back().padding += round_up(width, multiple) - width;
}

Layer joined(const Leaves& leaves, bool with_padding) {
  Parallel all;
  for (const Leaf& leaf : leaves) {
    const Columns& columns = leaf.columns;
    all.branches.push_back(columns.count == columns.inputs ? leaf.layer
                                                           : Stack{{columns, leaf.layer}});
    const Stack constant{
        {Columns{columns.inputs, columns.first, 1}, uniform_scaling(1, 0, leaf.padding_value())}};
    all.branches.insert(all.branches.end() - (leaf.is_padded_first() ? 1 : 0),
                        with_padding ? leaf.padding : 0, constant);
  }
  return all.branches.size() == 1 ? all.branches.front() : all;
}

}  // namespace tenure::detail::tiny_cuda_nn
