// The least work that moves as many bytes as a loss does, done by CUDA's own libraries.
#pragma once

#include <tenure/tensor.hpp>

namespace bench {

/// All tensors are contiguous, and of one float type.
void copy_floor(const tenure::TensorIn& from, const tenure::TensorOut& to,
                const tenure::Stream& stream);
void add_floor(const tenure::TensorIn& a, const tenure::TensorIn& b, const tenure::TensorOut& sum,
               const tenure::Stream& stream);

}  // namespace bench
