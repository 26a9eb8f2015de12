// Softmax cross-entropy of logits [rows, classes]. The targets are class labels [rows], int32 or
// int64, or class probabilities [rows, classes].
//
// A label outside [0, classes) makes its row's loss and gradient NaN and sets the workspace's flag.
#pragma once

#include <cstdint>
#include <optional>

#include <tenure/api.hpp>
#include <tenure/loss/workspace.hpp>

namespace tenure {

struct CrossEntropyOptions {
  /// With labels, the mean divides by the total class weight of the labels that are not ignored,
  /// and is 0 if that total is 0. With probabilities, it divides by the number of rows.
  Reduction reduction = Reduction::mean;
  /// The share of each target that is spread evenly over all classes, in [0, 1].
  double label_smoothing = 0;
  /// A row with this label has zero loss and gradient. Setting it with probabilities is an error.
  std::optional<std::int64_t> ignore_index;
  /// A non-negative weight for each class's term of the loss, with the shape [classes].
  std::optional<TensorIn> class_weights;
  /// Adds this times the square of a row's log-sum-exp to its loss, times its label's class weight.
  double z_loss = 0;
  /// First, each logit z becomes `soft_cap * tanh(z / soft_cap)`, and then it is divided by the
  /// temperature. The outputs are those of the results.
  std::optional<double> soft_cap;
  double temperature = 1;
};

/// The caller's own memory for results. All that are given are written in the same pass.
struct CrossEntropyOutputs {
  /// Where the loss goes, as in `LossOutputs`.
  std::optional<TensorOut> loss;
  /// Has the logits' shape and type, and may be the logits themselves.
  std::optional<TensorOut> log_softmax;
  /// Has the shape [rows], and the working type.
  std::optional<TensorOut> log_sum_exp;
  /// One int64: the number of rows whose argmax is their label, or a class with their largest
  /// probability. On a tie, the argmax is the first. Rows that are ignored or NaN do not count.
  std::optional<TensorOut> correct;
};

/// A row's loss is -log softmax(logits) at its label, or the sum of that over the classes, weighted
/// by their probabilities. Throws `InvalidArgument` if there are no classes.
TENURE_API Loss cross_entropy(const TensorIn& logits, const TensorIn& targets,
                              LossWorkspace& workspace, const Stream& stream,
                              const CrossEntropyOptions& options = {},
                              const CrossEntropyOutputs& outputs = {});

/// Writes the gradient alone. `logits` may be their saved log-softmax instead, which has the same
/// softmax, unless there is a z-loss, a soft cap or a temperature.
TENURE_API void cross_entropy_backward(const TensorIn& logits, const TensorIn& targets,
                                       const Upstream& upstream, const TensorOut& gradient,
                                       LossWorkspace& workspace, const Stream& stream,
                                       const CrossEntropyOptions& options = {});

/// Returns the loss and writes its gradient, in one pass.
TENURE_API Loss cross_entropy_with_gradient(const TensorIn& logits, const TensorIn& targets,
                                            const Upstream& upstream, const TensorOut& gradient,
                                            LossWorkspace& workspace, const Stream& stream,
                                            const CrossEntropyOptions& options = {},
                                            const CrossEntropyOutputs& outputs = {});

/// The same, with an upstream gradient of 1.
inline Loss cross_entropy_with_gradient(const TensorIn& logits, const TensorIn& targets,
                                        const TensorOut& gradient, LossWorkspace& workspace,
                                        const Stream& stream,
                                        const CrossEntropyOptions& options = {},
                                        const CrossEntropyOutputs& outputs = {}) {
  return cross_entropy_with_gradient(logits, targets, {}, gradient, workspace, stream, options,
                                     outputs);
}

}  // namespace tenure
