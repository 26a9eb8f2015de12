#pragma once

#include "definition.hpp"

namespace tenure::detail {

struct RelativeSquaredError {
  TENURE_INLINE static LossAndDerivative<float> at(float output, float target, float epsilon) {
    const float error = output - target;
    const float relative = error * reciprocal((output * output) + epsilon);
    return {error * relative, 2 * relative};
  }
};
TENURE_KERNEL(LossTermsKernel<RelativeSquaredError>);

template <>
struct ObjectiveDefinition<RelativeL2> : ElementwiseObjective<RelativeL2, RelativeSquaredError> {
  static Description describe(const RelativeL2& objective) {
    require_positive_float("RelativeL2", "epsilon", objective.epsilon);
    return {"RelativeL2", {objective.epsilon}};
  }
  static float parameter(const RelativeL2& objective) {
    return static_cast<float>(objective.epsilon);
  }
};

}  // namespace tenure::detail
