#include "objective.hpp"

#include <tenure/loss.hpp>

#include "loss/src/label_smoothing.hpp"

namespace tenure::detail {

void validate(const Objective& objective) {
  if (const auto* entropy = std::get_if<CrossEntropy>(&objective)) {
    require_label_smoothing("Session", entropy->label_smoothing);
  }
}

Loss training_loss(const Objective& objective, const TensorIn& outputs, const TensorIn& targets,
                   const TensorOut& gradient, LossWorkspace& workspace, const Stream& stream) {
  if (const auto* entropy = std::get_if<CrossEntropy>(&objective)) {
    return cross_entropy_with_gradient(outputs, targets, gradient, workspace, stream,
                                       {.label_smoothing = entropy->label_smoothing});
  }
  return std::holds_alternative<Mse>(objective)
             ? mse_with_gradient(outputs, targets, gradient, workspace, stream)
             : bce_with_logits_with_gradient(outputs, targets, gradient, workspace, stream);
}

Loss evaluation_loss(const Objective& objective, const TensorIn& outputs, const TensorIn& targets,
                     LossWorkspace& workspace, const Stream& stream) {
  if (std::holds_alternative<CrossEntropy>(objective)) {
    return cross_entropy(outputs, targets, workspace, stream);
  }
  return std::holds_alternative<Mse>(objective)
             ? mse(outputs, targets, workspace, stream)
             : bce_with_logits(outputs, targets, workspace, stream);
}

}  // namespace tenure::detail
