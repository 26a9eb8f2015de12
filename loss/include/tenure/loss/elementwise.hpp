// Losses that compare two arrays of the same shape, element by element.
#pragma once

#include <tenure/loss/workspace.hpp>

namespace tenure {

struct MseOptions {
  Reduction reduction = Reduction::mean;
};

/// (prediction - target) squared.
Loss mse(const TensorIn& predictions, const TensorIn& targets, LossWorkspace& workspace,
         const Stream& stream, const MseOptions& options = {});

void mse_backward(const TensorIn& predictions, const TensorIn& targets, const Upstream& upstream,
                  const TensorOut& gradient, LossWorkspace& workspace, const Stream& stream,
                  const MseOptions& options = {});

Loss mse_with_gradient(const TensorIn& predictions, const TensorIn& targets,
                       const TensorOut& gradient, LossWorkspace& workspace, const Stream& stream,
                       const MseOptions& options = {});

struct BceOptions {
  Reduction reduction = Reduction::mean;
};

/// Binary cross-entropy of sigmoid(logit), for targets in [0, 1].
Loss bce_with_logits(const TensorIn& logits, const TensorIn& targets, LossWorkspace& workspace,
                     const Stream& stream, const BceOptions& options = {});

void bce_with_logits_backward(const TensorIn& logits, const TensorIn& targets,
                              const Upstream& upstream, const TensorOut& gradient,
                              LossWorkspace& workspace, const Stream& stream,
                              const BceOptions& options = {});

Loss bce_with_logits_with_gradient(const TensorIn& logits, const TensorIn& targets,
                                   const TensorOut& gradient, LossWorkspace& workspace,
                                   const Stream& stream, const BceOptions& options = {});

}  // namespace tenure
