#pragma once

#include <tenure/internal/loss_formulas.hpp>

namespace tenure::detail {

struct RelativeSquaredError {
  TENURE_INLINE static LossAndDerivative<float> at(float output, float target, float epsilon) {
    const float error = output - target;
    const float relative = error * reciprocal((output * output) + epsilon);
    return {error * relative, 2 * relative};
  }
};

}  // namespace tenure::detail

#ifndef __CUDACC_RTC__  // NVRTC reads the formula alone.
#include "definition.hpp"

namespace tenure::detail {

TENURE_KERNEL(LossTermsKernel<RelativeSquaredError>);

template <>
struct ObjectiveDefinition<RelativeL2> : ElementwiseObjective<RelativeL2, RelativeSquaredError> {
  static constexpr FormulaName kFormulaName{"RelativeSquaredError", "objectives/relative_l2.hpp"};

  static Description describe(const RelativeL2& objective) {
    require_positive_float("RelativeL2", "epsilon", objective.epsilon);
    return {"RelativeL2", {objective.epsilon}};
  }
  static float parameter(const RelativeL2& objective) {
    return static_cast<float>(objective.epsilon);
  }
};

}  // namespace tenure::detail
#endif
