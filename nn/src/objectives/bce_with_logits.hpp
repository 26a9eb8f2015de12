#pragma once

#include "definition.hpp"

namespace tenure::detail {

TENURE_KERNEL(LossTermsKernel<BinaryCrossEntropy>);

template <>
struct ObjectiveDefinition<BceWithLogits>
    : ElementwiseObjective<BceWithLogits, BinaryCrossEntropy> {
  static constexpr FormulaName kFormulaName{"BinaryCrossEntropy"};

  static Description describe(const BceWithLogits& /*bce*/) { return {"BceWithLogits"}; }
  /// The weight of the positive class.
  static float parameter(const BceWithLogits& /*bce*/) { return 1; }

  static ObjectiveTraits traits(const BceWithLogits& /*bce*/, std::int64_t outputs) {
    return {.target_width = outputs, .terms_per_row = outputs, .threshold = 0};
  }
};

}  // namespace tenure::detail
