#pragma once

#include "definition.hpp"

namespace tenure::detail {

struct SgdRule {
  float momentum;
  bool nesterov;

  [[nodiscard]] TENURE_HOST_DEVICE int states() const { return momentum != 0 ? 1 : 0; }
  TENURE_HOST_DEVICE float direction(Weight& weight, float gradient,
                                     const StepHyperparameters& /*hyper*/) const {
    const float velocity = decay_and_add(weight.first, momentum, gradient);
    return nesterov ? gradient + (momentum * velocity) : velocity;
  }
};
TENURE_KERNEL(UpdateKernel<SgdRule>);

template <>
struct OptimizerDefinition<Sgd> : ElementwiseOptimizer<Sgd, SgdRule> {
  static Description describe(const Sgd& sgd) {
    require_fraction("Sgd", "the momentum", sgd.momentum);
    if (sgd.nesterov && sgd.momentum == 0) fail("Sgd", "Nesterov's method needs a momentum");
    return {"Sgd", {sgd.momentum, sgd.nesterov ? 1.0 : 0.0}};
  }
  static StateNames state_names(const Sgd& sgd) {
    return sgd.momentum == 0 ? StateNames{} : StateNames{"momentum_buffer"};
  }
  static Rule rule(const Sgd& sgd) { return {static_cast<float>(sgd.momentum), sgd.nesterov}; }
};

}  // namespace tenure::detail
