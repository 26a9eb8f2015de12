#pragma once

#include <cmath>

#include "definition.hpp"

namespace tenure::detail {

struct RmsPropRule {
  float alpha;
  float one_minus_alpha;
  float epsilon;
  float momentum;

  [[nodiscard]] TENURE_HOST_DEVICE int states() const { return momentum != 0 ? 2 : 1; }
  TENURE_HOST_DEVICE float direction(Weight& weight, float gradient,
                                     const StepHyperparameters& /*hyper*/) const {
    const float square = decay_and_add(weight.first, alpha, one_minus_alpha * gradient * gradient);
    return decay_and_add(weight.second, momentum, gradient / (std::sqrt(square) + epsilon));
  }
};
TENURE_KERNEL(UpdateKernel<RmsPropRule>);

template <>
struct OptimizerDefinition<RmsProp> : ElementwiseOptimizer<RmsProp, RmsPropRule> {
  static Description describe(const RmsProp& rms) {
    require_fraction("RmsProp", "the momentum", rms.momentum);
    require_fraction("RmsProp", "alpha", rms.alpha);
    require_positive_float("RmsProp", "epsilon", rms.epsilon);
    return {"RmsProp", {rms.alpha, rms.epsilon, rms.momentum}};
  }
  static StateNames state_names(const RmsProp& rms) {
    return rms.momentum == 0 ? StateNames{"square_avg"}
                             : StateNames{"square_avg", "momentum_buffer"};
  }
  static Rule rule(const RmsProp& rms) {
    return {static_cast<float>(rms.alpha), static_cast<float>(1 - rms.alpha),
            static_cast<float>(rms.epsilon), static_cast<float>(rms.momentum)};
  }
};

}  // namespace tenure::detail
