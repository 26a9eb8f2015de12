// Which function of the loss module each objective calls.
#pragma once

#include <tenure/loss/workspace.hpp>
#include <tenure/nn/session_options.hpp>

namespace tenure::detail {

void validate(const Objective& objective);

/// The mean loss and its gradient.
Loss training_loss(const Objective& objective, const TensorIn& outputs, const TensorIn& targets,
                   const TensorOut& gradient, LossWorkspace& workspace, const Stream& stream);

/// The mean loss, without label smoothing.
Loss evaluation_loss(const Objective& objective, const TensorIn& outputs, const TensorIn& targets,
                     LossWorkspace& workspace, const Stream& stream);

}  // namespace tenure::detail
