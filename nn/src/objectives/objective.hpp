// Which function of the loss module each objective calls.
#pragma once

#include <tenure/loss/workspace.hpp>
#include <tenure/nn/session_options.hpp>

namespace tenure::detail {

void validate(const Objective& objective);

struct LossOperands {
  TensorIn outputs;
  TensorIn targets;
  /// One float, for the mean.
  TensorOut loss;
};

void queue_training_loss(const Objective& objective, const LossOperands& operands,
                         const TensorOut& gradient, LossWorkspace& workspace, const Stream& stream);

/// Without label smoothing.
void queue_evaluation_loss(const Objective& objective, const LossOperands& operands,
                           LossWorkspace& workspace, const Stream& stream);

}  // namespace tenure::detail
