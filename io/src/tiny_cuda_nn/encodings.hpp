#pragma once

#include <cstdint>
#include <vector>

#include <tenure/nn/model.hpp>

#include "config.hpp"

namespace tenure::detail::tiny_cuda_nn {

/// An encoding that is not a composite.
struct Leaf {
  Layer layer;
  /// Its inputs among the model's.
  Columns columns;
  std::int64_t outputs;
  /// Constant outputs, which tiny-cuda-nn adds to align what follows.
  std::int64_t padding = 0;

  [[nodiscard]] bool is_padded_first() const {
    return std::holds_alternative<SphericalHarmonics>(layer);
  }
  [[nodiscard]] float padding_value() const {
    return std::holds_alternative<HashGrid>(layer) ? 0 : 1;
  }
};

/// In the order of their outputs, and of their parameters.
using Leaves = std::vector<Leaf>;

/// The grids have random weights.
[[nodiscard]] Leaves read_encoding(const Config& config, std::int64_t inputs, std::uint64_t seed);
[[nodiscard]] std::int64_t padded_width(const Leaves& leaves);
void pad_to_multiple(Leaves& leaves, std::int64_t multiple);

/// The layer that gives the leaves' outputs side by side.
[[nodiscard]] Layer joined(const Leaves& leaves, bool with_padding);

}  // namespace tenure::detail::tiny_cuda_nn
