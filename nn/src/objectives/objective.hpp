// What a session asks of an objective of any kind.
#pragma once

#include <cstdint>
#include <optional>

#include <tenure/loss/workspace.hpp>
#include <tenure/nn/objectives.hpp>

#include "data/batch_kernels.hpp"
#include "model/settings.hpp"
#include "runtime/program.hpp"

namespace tenure::detail {

struct ObjectiveTraits {
  std::int64_t target_width;
  /// The loss is the mean of so many terms for each row.
  std::int64_t terms_per_row;
  /// A single output above this means class 1.
  float threshold = 0;
  /// Whether it takes labels as they are, weights the classes itself, and reads float targets as
  /// probabilities.
  bool is_softmax = false;
};

/// An objective as the fused kernels take it.
struct FusedLoss {
  /// The index in `Objective`.
  int kind = 0;
  /// One over the number of terms in the mean.
  float scale = 1;
  /// The third argument of a formula.
  float parameter = 0;
  /// Label smoothing makes each target `kept * target + spread`.
  float kept = 1;
  float spread = 0;
};

struct LossOperands {
  Program& program;
  LossWorkspace& workspace;
  Matrix outputs;
  StagedTargets targets;
  std::optional<TensorIn> class_weights;
  /// Takes the gradient of the outputs. It is absent in evaluation.
  Matrix gradient;
  /// Takes the mean loss.
  TensorView<float> mean;
  /// For training: `Shard::counts`, and the flag that makes the step be skipped.
  bool counts = true;
  int* bad_input = nullptr;
};

/// Throws if a setting is out of range.
Description describe(const Objective& objective);
[[nodiscard]] ObjectiveTraits traits_of(const Objective& objective, std::int64_t outputs);
/// Returns nullopt if only the general path can take the objective.
[[nodiscard]] std::optional<FusedLoss> fused_loss(const Objective& objective, std::int64_t rows,
                                                  std::int64_t outputs);
/// Adds the launches for the mean loss, weighted if the targets have weights, and its gradient.
void add_loss(const Objective& objective, const LossOperands& operands);

}  // namespace tenure::detail
