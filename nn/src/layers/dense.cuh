// A dense layer in a narrow kernel.
#pragma once

#include "layers/activations.cuh"

namespace tenure::detail {

/// `kBias` is a place among the block's vectors, or `kNowhere`.
template <class Outputs, int kBias, class Block, class Weights, class Inputs, class Activate>
TENURE_DEVICE Outputs dense_forward(const Block& block, const Weights& weights,
                                    const Inputs& inputs, Activate& activation) {
  return weights.template multiply<Outputs, false>(
      inputs, [&](auto& outputs, int pair, float2 sums) {
        activation.set(outputs, pair,
                       kBias == kNowhere ? sums : sums + vector_pair(block.vector(kBias), pair));
      });
}

template <class Inputs, class Weights, class Gradient>
TENURE_DEVICE Inputs dense_backward(const Weights& weights, const Gradient& gradient) {
  return weights.template multiply<Inputs, true>(
      gradient, [](Inputs& result, int pair, float2 sums) {
        result.set(pair, without_padding<Inputs::kWidth>(pair, sums));
      });
}

}  // namespace tenure::detail
