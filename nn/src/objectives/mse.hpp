#pragma once

#include "definition.hpp"

namespace tenure::detail {

TENURE_KERNEL(LossTermsKernel<SquaredError>);

template <>
struct ObjectiveDefinition<Mse> : ElementwiseObjective<Mse, SquaredError> {
  static constexpr FormulaName kFormulaName{"SquaredError"};

  static Description describe(const Mse& /*mse*/) { return {"Mse"}; }
  static float parameter(const Mse& /*mse*/) { return 0; }

  static bool add_mean(const Mse& /*mse*/, const LossOperands& operands) {
    add_loss_call(operands, operands.mean, [](const LossViews& views, const Stream& stream) {
      const auto& [outputs, targets, gradient, workspace, loss] = views;
      if (gradient) {
        mse_with_gradient(outputs, targets, *gradient, workspace, stream, {}, {loss});
      } else {
        mse(outputs, targets, workspace, stream, {}, {loss});
      }
    });
    return true;
  }
};

}  // namespace tenure::detail
