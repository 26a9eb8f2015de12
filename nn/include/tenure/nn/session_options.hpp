// What a session minimises, and how. The formulas are PyTorch's.
#pragma once

#include <optional>
#include <variant>

#include <tenure/tensor/matmul.hpp>

namespace tenure {

/// Softmax cross-entropy of the outputs as logits, averaged over rows.
struct CrossEntropy {
  float label_smoothing = 0;
};
/// Squared error, averaged over all outputs.
struct Mse {};
/// Binary cross-entropy of each output as a logit, averaged over all outputs.
struct BceWithLogits {};

/// Each takes float targets or class labels. To `Mse` and `BceWithLogits` a label is a one-hot row
/// or, if the model has a single output, the target 0 or 1.
using Objective = std::variant<CrossEntropy, Mse, BceWithLogits>;

struct Sgd {
  double learning_rate = 1e-3;
};
struct Adam {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
};
using Optimizer = std::variant<Sgd, Adam>;

struct SessionOptions {
  Objective objective = CrossEntropy{};
  /// Without one, the session cannot train and keeps no training state.
  std::optional<Optimizer> optimizer;
  Precision precision = Precision::fp32;
  /// Leaves biases as they are, as Welvet does.
  bool freeze_biases = false;
  /// Replays work as graphs. Plain launches give the same bits, more slowly.
  bool use_graphs = true;
};

}  // namespace tenure
