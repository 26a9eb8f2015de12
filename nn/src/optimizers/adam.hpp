// Adam and AdamW, which differ in their weight decay alone.
#pragma once

#include <cmath>

#include "definition.hpp"

namespace tenure::detail {

struct AdamRule {
  float one_minus_beta1;
  float beta2;
  float one_minus_beta2;
  float epsilon;

  TENURE_HOST_DEVICE static int states() { return 2; }
  TENURE_HOST_DEVICE float direction(Weight& weight, float gradient,
                                     const StepHyperparameters& hyper) const {
    const float square = decay_and_add(weight.second, beta2, one_minus_beta2 * gradient * gradient);
    const float mean = decay_and_add(weight.first, 1, one_minus_beta1 * (gradient - weight.first));
    return mean / ((std::sqrt(square) * hyper.root_correction) + epsilon);
  }
};
TENURE_KERNEL(UpdateKernel<AdamRule>);

template <class Kind, bool kDecouplesDecay>
struct AdamDefinition : ElementwiseOptimizer<Kind, AdamRule> {
  static Description describe(const Kind& adam) {
    const char* name = kDecouplesDecay ? "AdamW" : "Adam";
    require_fraction(name, "a beta", adam.beta1);
    require_fraction(name, "a beta", adam.beta2);
    require_positive_float(name, "epsilon", adam.epsilon);
    return {name, {adam.beta1, adam.beta2, adam.epsilon}};
  }
  static StateNames state_names(const Kind& /*adam*/) { return {"exp_avg", "exp_avg_sq"}; }
  static StepHyperparameters hyperparameters(const Kind& adam) {
    return {adam.beta1, adam.beta2, kDecouplesDecay ? adam.weight_decay : 0,
            kDecouplesDecay ? 0 : static_cast<float>(adam.weight_decay)};
  }
  static AdamRule rule(const Kind& adam) {
    return {static_cast<float>(1 - adam.beta1), static_cast<float>(adam.beta2),
            static_cast<float>(1 - adam.beta2), static_cast<float>(adam.epsilon)};
  }
};

template <>
struct OptimizerDefinition<Adam> : AdamDefinition<Adam, false> {};
template <>
struct OptimizerDefinition<AdamW> : AdamDefinition<AdamW, true> {};

}  // namespace tenure::detail
