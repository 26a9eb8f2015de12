#pragma once

#include "definition.hpp"

namespace tenure::detail {

TENURE_KERNEL(LossTermsKernel<HuberError>);

template <>
struct ObjectiveDefinition<Huber> : ElementwiseObjective<Huber, HuberError> {
  static constexpr FormulaName kFormulaName{"HuberError"};

  static Description describe(const Huber& objective) {
    require_positive_float("Huber", "delta", objective.delta);
    return {"Huber", {objective.delta}};
  }
  static float parameter(const Huber& objective) { return static_cast<float>(objective.delta); }
};

}  // namespace tenure::detail
