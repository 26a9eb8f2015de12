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

  static bool add_mean(const Huber& objective, const LossOperands& operands) {
    const HuberOptions options{.delta = objective.delta};
    add_loss_call(operands, operands.mean, [options](const LossViews& views, const Stream& stream) {
      const auto& [outputs, targets, gradient, workspace, loss] = views;
      if (gradient) {
        huber_with_gradient(outputs, targets, *gradient, workspace, stream, options, {loss});
      } else {
        huber(outputs, targets, workspace, stream, options, {loss});
      }
    });
    return true;
  }
};

}  // namespace tenure::detail
