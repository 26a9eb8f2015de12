#include "task.hpp"

namespace trainer {

const Choice<LossKind>& loss_choice() {
  static const Choice<LossKind> losses = [] {
    Choice<LossKind> all;
    for (const LossKind loss : tenure::detail::table::kLossKinds) all.values[name_of(loss)] = loss;
    return all;
  }();
  return losses;
}

tenure::Objective objective_of(LossKind loss, float label_smoothing) {
  if (loss == LossKind::mse) return tenure::Mse{};
  if (loss == LossKind::bce) return tenure::BceWithLogits{};
  return tenure::CrossEntropy{label_smoothing};
}

}  // namespace trainer
