#pragma once

#include <cmath>

#include "definition.hpp"

namespace tenure::detail {

struct AdagradRule {
  float epsilon;

  TENURE_HOST_DEVICE static int states() { return 1; }
  TENURE_HOST_DEVICE float direction(Weight& weight, float gradient,
                                     const StepHyperparameters& /*hyper*/) const {
    return gradient / (std::sqrt(decay_and_add(weight.first, 1, gradient * gradient)) + epsilon);
  }
};
TENURE_KERNEL(UpdateKernel<AdagradRule>);

template <>
struct OptimizerDefinition<Adagrad> : ElementwiseOptimizer<Adagrad, AdagradRule> {
  static Description describe(const Adagrad& adagrad) {
    require_positive_float("Adagrad", "epsilon", adagrad.epsilon);
    return {"Adagrad", {adagrad.epsilon}};
  }
  static StateNames state_names(const Adagrad& /*adagrad*/) { return {"sum"}; }
  static Rule rule(const Adagrad& adagrad) { return {static_cast<float>(adagrad.epsilon)}; }
};

}  // namespace tenure::detail
