// What a session minimises.
#pragma once

#include <memory>
#include <variant>

namespace tenure {

/// Softmax cross-entropy of the outputs as logits, averaged over rows.
struct CrossEntropy {
  /// The fraction of each target, in [0, 1], that training spreads evenly over all classes.
  double label_smoothing = 0;
};
/// Squared error, averaged over all outputs.
struct Mse {};
/// Binary cross-entropy of each output as a logit, averaged over all outputs.
struct BceWithLogits {};
/// Absolute error, averaged over all outputs.
struct L1 {};
/// With e = |output - target|: e^2 / 2 up to `delta`, and delta (e - delta / 2) beyond, averaged
/// over all outputs.
struct Huber {
  /// A positive float32.
  double delta = 1;
};
/// (output - target)^2 / (output^2 + epsilon), averaged over all outputs. As in tiny-cuda-nn, the
/// gradient takes the denominator as a constant, so that noisy targets do not bias the outputs.
struct RelativeL2 {
  /// A positive float32.
  double epsilon = 0.01;
};

class ObjectiveFunction;

/// An objective of your own. See <tenure/nn/custom.hpp>.
struct CustomObjective {
  std::shared_ptr<const ObjectiveFunction> function;
};

/// Each takes float targets or class labels. To all but `CrossEntropy`, a label is a one-hot row
/// or, if there is a single output, the target 0 or 1.
using Objective =
    std::variant<CrossEntropy, Mse, BceWithLogits, L1, Huber, RelativeL2, CustomObjective>;

}  // namespace tenure
