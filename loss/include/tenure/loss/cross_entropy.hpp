// Softmax cross-entropy of logits [rows, classes]. The targets are class labels [rows], int32 or
// int64, or class probabilities [rows, classes].
//
// A label outside [0, classes) makes its row's loss and gradient NaN and sets the workspace's flag.
#pragma once

#include <tenure/loss/workspace.hpp>

namespace tenure {

struct CrossEntropyOptions {
  Reduction reduction = Reduction::mean;
  /// In [0, 1]: the share of each target that is spread evenly over all classes.
  float label_smoothing = 0;
};

Loss cross_entropy(const TensorIn& logits, const TensorIn& targets, LossWorkspace& workspace,
                   const Stream& stream, const CrossEntropyOptions& options = {});

void cross_entropy_backward(const TensorIn& logits, const TensorIn& targets,
                            const Upstream& upstream, const TensorOut& gradient,
                            LossWorkspace& workspace, const Stream& stream,
                            const CrossEntropyOptions& options = {});

Loss cross_entropy_with_gradient(const TensorIn& logits, const TensorIn& targets,
                                 const TensorOut& gradient, LossWorkspace& workspace,
                                 const Stream& stream, const CrossEntropyOptions& options = {});

}  // namespace tenure
