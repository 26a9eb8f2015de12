#pragma once

#include "definition.hpp"

namespace tenure::detail {

TENURE_KERNEL(LossTermsKernel<SquaredError>);

template <>
struct ObjectiveDefinition<Mse> : ElementwiseObjective<Mse, SquaredError> {
  static constexpr FormulaName kFormulaName{"SquaredError"};

  static Description describe(const Mse& /*mse*/) { return {"Mse"}; }
  static float parameter(const Mse& /*mse*/) { return 0; }
};

}  // namespace tenure::detail
