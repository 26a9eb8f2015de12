#pragma once

#include <cmath>

#include "layers/activations.cuh"

namespace tenure::detail {

/// A `LayerNorm` in a narrow kernel. It keeps the standardised inputs as a `Tile`, at `kAt`.
/// `kScale` and `kBias` are places among the block's vectors.
template <class Block, class Tile, int kAt, int kScale, int kBias>
class TileLayerNorm {
 public:
  using Floats = FloatTile<Tile::kWidth>;

  TENURE_DEVICE explicit TileLayerNorm(const Block& block)
      : block_(block), standardised_(block.stack()) {}

  template <class Outputs, class Inputs, class Activate>
  TENURE_DEVICE Outputs forward(const Inputs& inputs, float epsilon, Activate& activation) {
    // The second mean is the rounding error of the first, so that a large one costs no digits.
    const RowValues rough = mean_of([&](int pair) { return inputs.get(pair); });
    const auto gap = [&](int pair) { return inputs.get(pair) - rough.at(pair); };
    const RowValues mean = mean_of(gap);
    const RowValues square = mean_of([&](int pair) { return gap(pair) * gap(pair); });
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float variance = std::fabs(square.of[half] - (mean.of[half] * mean.of[half]));
      block_.require(std::isfinite(variance) || !block_.is_real(half));
      inverse_deviation_.of[half] = rsqrtf(variance + epsilon);
    }
    Outputs outputs;
    each_pair<Tile>([&](int pair) {
      const float2 own = without_padding<Tile::kWidth>(
          pair, (gap(pair) - mean.at(pair)) * inverse_deviation_.at(pair));
      standardised_.set(pair, own);
      activation.set(outputs, pair,
                     (own * vector_pair(block_.vector(kScale), pair)) +
                         vector_pair(block_.vector(kBias), pair));
    });
    return outputs;
  }

  /// The terms of the scale's gradient.
  template <class Gradient>
  [[nodiscard]] TENURE_DEVICE Bf16Tile<Tile::kWidth> scale_terms(const Gradient& gradient) const {
    const Tile z = standardised_.tile();
    return make_tile<Bf16Tile<Tile::kWidth>>(
        [&](int pair) { return gradient.get(pair) * z.get(pair); });
  }

  /// As in `LayerNormBackward`.
  template <class Inputs, class Gradient>
  [[nodiscard]] TENURE_DEVICE Inputs backward(const Gradient& gradient) const {
    const Tile z = standardised_.tile();
    const auto g = make_tile<Floats>(
        [&](int pair) { return gradient.get(pair) * vector_pair(block_.vector(kScale), pair); });
    const RowValues mean = mean_of([&](int pair) { return g.at[pair]; });
    const RowValues slope = mean_of([&](int pair) { return g.at[pair] * z.get(pair); });
    return make_tile<Inputs>([&](int pair) {
      return (g.at[pair] - mean.at(pair) - (z.get(pair) * slope.at(pair))) *
             inverse_deviation_.at(pair);
    });
  }

 private:
  template <class TermsOf>
  TENURE_DEVICE static RowValues mean_of(const TermsOf& terms_of) {
    return row_sums<Tile>(terms_of, 1.0F / Tile::kWidth);
  }

  const Block& block_;
  Kept<Tile, kAt> standardised_;
  RowValues inverse_deviation_;
};

}  // namespace tenure::detail
