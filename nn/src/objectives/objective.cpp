#include "objective.hpp"

#include <tenure/internal/label_smoothing.hpp>
#include <tenure/loss.hpp>

namespace tenure::detail {

void validate(const Objective& objective) {
  if (const auto* entropy = std::get_if<CrossEntropy>(&objective)) {
    require_label_smoothing("Session", entropy->label_smoothing);
  }
}

void queue_training_loss(const Objective& objective, const LossOperands& operands,
                         const TensorOut& gradient, LossWorkspace& workspace,
                         const Stream& stream) {
  const auto& [outputs, targets, loss] = operands;
  if (const auto* entropy = std::get_if<CrossEntropy>(&objective)) {
    cross_entropy_with_gradient(outputs, targets, gradient, workspace, stream,
                                {.label_smoothing = entropy->label_smoothing}, {.loss = loss});
  } else if (std::holds_alternative<Mse>(objective)) {
    mse_with_gradient(outputs, targets, gradient, workspace, stream, {}, {.loss = loss});
  } else {
    bce_with_logits_with_gradient(outputs, targets, gradient, workspace, stream, {},
                                  {.loss = loss});
  }
}

void queue_evaluation_loss(const Objective& objective, const LossOperands& operands,
                           LossWorkspace& workspace, const Stream& stream) {
  const auto& [outputs, targets, loss] = operands;
  if (std::holds_alternative<CrossEntropy>(objective)) {
    cross_entropy(outputs, targets, workspace, stream, {}, {.loss = loss});
  } else if (std::holds_alternative<Mse>(objective)) {
    mse(outputs, targets, workspace, stream, {}, {.loss = loss});
  } else {
    bce_with_logits(outputs, targets, workspace, stream, {}, {.loss = loss});
  }
}

}  // namespace tenure::detail
