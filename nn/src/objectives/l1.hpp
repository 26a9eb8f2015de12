#pragma once

#include <cmath>

#include <tenure/internal/loss_formulas.hpp>

namespace tenure::detail {

struct AbsoluteError {
  TENURE_INLINE static LossAndDerivative<float> at(float output, float target, float /*unused*/) {
    const float error = output - target;
    return {std::fabs(error), error > 0 ? 1 : error < 0 ? -1 : error};  // NaN passes.
  }
};

}  // namespace tenure::detail

#ifndef __CUDACC_RTC__  // NVRTC reads the formula alone.
#include "definition.hpp"

namespace tenure::detail {

TENURE_KERNEL(LossTermsKernel<AbsoluteError>);

template <>
struct ObjectiveDefinition<L1> : ElementwiseObjective<L1, AbsoluteError> {
  static constexpr FormulaName kFormulaName{"AbsoluteError", "objectives/l1.hpp"};

  static Description describe(const L1& /*l1*/) { return {"L1"}; }
  static float parameter(const L1& /*l1*/) { return 0; }
};

}  // namespace tenure::detail
#endif
