// A `Scaling` in a narrow kernel.
#pragma once

#include "narrow/device/shared_memory.cuh"

namespace tenure::detail {

template <class To, class From>
TENURE_DEVICE To scaling_forward(const From& inputs, const float* center, const float* factor,
                                 const float* offset) {
  return make_tile<To>([&](int pair) {
    return ((inputs.get(pair) - vector_pair(center, pair)) * vector_pair(factor, pair)) +
           vector_pair(offset, pair);
  });
}

template <class To, class From>
TENURE_DEVICE To scaling_backward(const From& gradient, const float* factor) {
  return make_tile<To>([&](int pair) { return gradient.get(pair) * vector_pair(factor, pair); });
}

}  // namespace tenure::detail
