// How gradients change the weights. The formulas and defaults are PyTorch's.
//
// `weight_decay` adds that much of each weight to its gradient; `AdamW` alone differs.
//
// A number in the table of an `Embedding` or a `HashGrid` is left alone, with its state, in a step
// where its gradient is exactly zero.
//
// A session refuses, with `InvalidArgument`, a rate or decay that is negative or not finite, a
// momentum, alpha or beta outside [0, 1), and an epsilon that is not a positive float32.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace tenure {

struct Sgd {
  double learning_rate = 1e-3;
  double momentum = 0;
  /// Needs a momentum.
  bool nesterov = false;
  double weight_decay = 0;
};

struct Adagrad {
  double learning_rate = 1e-2;
  double epsilon = 1e-10;
  double weight_decay = 0;
};

struct RmsProp {
  double learning_rate = 1e-2;
  /// The decay rate of the mean squared gradient.
  double alpha = 0.99;
  double epsilon = 1e-8;
  double momentum = 0;
  double weight_decay = 0;
};

struct Adam {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;
};

struct AdamW {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  /// Decoupled from the gradient: each step multiplies the weights by `1 - rate * weight_decay`.
  double weight_decay = 1e-2;
};

class OptimizerFunction;

/// An optimizer of your own. See <tenure/nn/custom.hpp>.
struct CustomOptimizer {
  std::shared_ptr<const OptimizerFunction> function;
  double learning_rate = 1e-3;
  double weight_decay = 0;
};

using Optimizer = std::variant<Sgd, Adagrad, RmsProp, Adam, AdamW, CustomOptimizer>;

/// Parameters that are trained differently from the rest.
struct ParameterGroup {
  /// Parameters, such as "0.bias", and the places of layers, such as "2" for all that is inside it.
  std::vector<std::string> members;
  /// Without one, the session's optimizer.
  std::optional<Optimizer> optimizer;
  /// Without one, that of the group's optimizer.
  std::optional<double> learning_rate;
  /// Leaves the members as they are. A `BatchNorm` whose running statistics are members normalises
  /// by those in training too.
  bool frozen = false;
};

}  // namespace tenure
