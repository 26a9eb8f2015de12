#include "task.hpp"

namespace trainer {

const Choice<LossKind>& loss_choice() {
  static const Choice<LossKind> losses{
      {{"cross_entropy", LossKind::cross_entropy}, {"mse", LossKind::mse}, {"bce", LossKind::bce}}};
  return losses;
}

std::string name_of(LossKind loss) { return loss_choice().show(loss); }

tenure::Objective objective_of(LossKind loss, float label_smoothing) {
  if (loss == LossKind::mse) return tenure::Mse{};
  if (loss == LossKind::bce) return tenure::BceWithLogits{};
  return tenure::CrossEntropy{label_smoothing};
}

std::optional<Task> Task::of(const tenure::Model& model) {
  const auto note = [&](const char* key) {
    const auto found = model.metadata.find(key);
    return found == model.metadata.end() ? "" : found->second;
  };
  const auto known = loss_choice().values.find(note("loss"));
  if (known == loss_choice().values.end()) return std::nullopt;
  return Task{known->second, note("outputs") == "classes"};
}

void Task::store_in(tenure::Model& model) const {
  model.metadata["loss"] = name_of(loss);
  model.metadata["outputs"] = classifies ? "classes" : "values";
}

}  // namespace trainer
