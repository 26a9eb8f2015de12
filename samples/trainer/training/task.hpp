// The losses that --loss names, and the task that a model's metadata records.
#pragma once

#include <tenure/internal/table/task.hpp>
#include <tenure/nn.hpp>

#include "usage.hpp"

namespace trainer {

using tenure::detail::table::LossKind;
using tenure::detail::table::Task;

const Choice<LossKind>& loss_choice();
tenure::Objective objective_of(LossKind loss, float label_smoothing = 0);

}  // namespace trainer
