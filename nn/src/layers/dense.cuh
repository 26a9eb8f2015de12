// A dense layer in a narrow kernel.
#pragma once

#include "layers/activations.cuh"
#include "narrow/device/weight_gradient.cuh"
#include "narrow/device/weights.cuh"

namespace tenure::detail {

/// `kBias` is a place in shared memory, or `kNowhere`.
template <class Outputs, int kBias, class Weights, class Inputs, class Activate>
TENURE_DEVICE Outputs dense_forward(const Weights& weights, const Inputs& inputs,
                                    Activate& activation) {
  return weights.template multiply<Outputs, false>(
      inputs, [&](Outputs& outputs, int pair, float2 sums) {
        activation.set(outputs, pair, kBias == kNowhere ? sums : sums + vector_pair(kBias, pair));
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
