// Which element types go together in a loss.
#pragma once

#include <tenure/internal/visit_dtype.hpp>

namespace tenure::detail {

/// The type that a loss computes in: the run-time counterpart of `Wide`.
constexpr DType working_type(DType predictions) {
  return predictions == DType::float64 ? DType::float64 : DType::float32;
}

/// Calls `visitor` with a value of each type. `targets` is `predictions` or their working type.
template <class Visitor>
void visit_float_pair(DType predictions, DType targets, const Visitor& visitor) {
  visit_float(predictions, [&]<class T>(T zero) {
    if (targets == predictions) {
      visitor(zero, zero);
    } else {
      visitor(zero, Wide<T>{});
    }
  });
}

}  // namespace tenure::detail
