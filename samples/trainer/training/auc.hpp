#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "task.hpp"

namespace trainer {

/// For each class, the area under its ROC curve against all other rows: the chance that one of its
/// rows is ranked above another, with ties as a half. It is absent unless there are both.
std::vector<std::optional<double>> areas_under_roc(std::span<const float> outputs,
                                                   std::span<const std::int64_t> labels,
                                                   LossKind loss);

}  // namespace trainer
