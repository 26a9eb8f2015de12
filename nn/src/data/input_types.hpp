#pragma once

#include <tenure/internal/fail.hpp>
#include <tenure/internal/operands.hpp>

namespace tenure::detail {

/// Throws unless a session can take the view as a batch of inputs.
inline void require_inputs(const char* operation, const TensorIn& inputs) {
  const DType type = inputs.dtype();
  if (type != DType::float32 && type != DType::bfloat16 && type != DType::float16) {
    fail(operation, "the inputs must be float32, bfloat16 or float16, not ", type,
         is_index(type) ? "; cast the indices of an Embedding to float32" : "");
  }
  require_rank(operation, "the inputs", inputs, 2);
}

}  // namespace tenure::detail
