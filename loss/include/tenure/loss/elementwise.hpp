// Losses that compare two arrays of the same shape, element by element.
#pragma once

#include <optional>

#include <tenure/api.hpp>
#include <tenure/loss/workspace.hpp>

namespace tenure {

struct MseOptions {
  Reduction reduction = Reduction::mean;
};

/// The squared error, (prediction - target)^2.
TENURE_API Loss mse(const TensorIn& predictions, const TensorIn& targets, LossWorkspace& workspace,
                    const Stream& stream, const MseOptions& options = {},
                    const LossOutputs& outputs = {});

/// Writes the gradient alone.
TENURE_API void mse_backward(const TensorIn& predictions, const TensorIn& targets,
                             const Upstream& upstream, const TensorOut& gradient,
                             LossWorkspace& workspace, const Stream& stream,
                             const MseOptions& options = {});

/// Returns the loss and writes its gradient, in one pass.
TENURE_API Loss mse_with_gradient(const TensorIn& predictions, const TensorIn& targets,
                                  const Upstream& upstream, const TensorOut& gradient,
                                  LossWorkspace& workspace, const Stream& stream,
                                  const MseOptions& options = {}, const LossOutputs& outputs = {});

/// The same, with an upstream gradient of 1.
inline Loss mse_with_gradient(const TensorIn& predictions, const TensorIn& targets,
                              const TensorOut& gradient, LossWorkspace& workspace,
                              const Stream& stream, const MseOptions& options = {},
                              const LossOutputs& outputs = {}) {
  return mse_with_gradient(predictions, targets, {}, gradient, workspace, stream, options, outputs);
}

struct HuberOptions {
  Reduction reduction = Reduction::mean;
  /// The error at which the loss turns from quadratic to linear. Positive, and in float32's range.
  double delta = 1;
};

/// With e = |prediction - target|: e squared / 2 up to `delta`, and delta (e - delta / 2) beyond.
TENURE_API Loss huber(const TensorIn& predictions, const TensorIn& targets,
                      LossWorkspace& workspace, const Stream& stream,
                      const HuberOptions& options = {}, const LossOutputs& outputs = {});

/// Writes the gradient alone.
TENURE_API void huber_backward(const TensorIn& predictions, const TensorIn& targets,
                               const Upstream& upstream, const TensorOut& gradient,
                               LossWorkspace& workspace, const Stream& stream,
                               const HuberOptions& options = {});

/// Returns the loss and writes its gradient, in one pass.
TENURE_API Loss huber_with_gradient(const TensorIn& predictions, const TensorIn& targets,
                                    const Upstream& upstream, const TensorOut& gradient,
                                    LossWorkspace& workspace, const Stream& stream,
                                    const HuberOptions& options = {},
                                    const LossOutputs& outputs = {});

/// The same, with an upstream gradient of 1.
inline Loss huber_with_gradient(const TensorIn& predictions, const TensorIn& targets,
                                const TensorOut& gradient, LossWorkspace& workspace,
                                const Stream& stream, const HuberOptions& options = {},
                                const LossOutputs& outputs = {}) {
  return huber_with_gradient(predictions, targets, {}, gradient, workspace, stream, options,
                             outputs);
}

struct BceOptions {
  Reduction reduction = Reduction::mean;
  /// The weight of the positive class's term. Not negative, and in float32's range.
  double positive_weight = 1;
  /// A vector with one weight for each index of the last axis. It multiplies `positive_weight`.
  std::optional<TensorIn> positive_weights;
};

/// Binary cross-entropy of sigmoid(logit), for targets in [0, 1].
TENURE_API Loss bce_with_logits(const TensorIn& logits, const TensorIn& targets,
                                LossWorkspace& workspace, const Stream& stream,
                                const BceOptions& options = {}, const LossOutputs& outputs = {});

/// Writes the gradient alone.
TENURE_API void bce_with_logits_backward(const TensorIn& logits, const TensorIn& targets,
                                         const Upstream& upstream, const TensorOut& gradient,
                                         LossWorkspace& workspace, const Stream& stream,
                                         const BceOptions& options = {});

/// Returns the loss and writes its gradient, in one pass.
TENURE_API Loss bce_with_logits_with_gradient(const TensorIn& logits, const TensorIn& targets,
                                              const Upstream& upstream, const TensorOut& gradient,
                                              LossWorkspace& workspace, const Stream& stream,
                                              const BceOptions& options = {},
                                              const LossOutputs& outputs = {});

/// The same, with an upstream gradient of 1.
inline Loss bce_with_logits_with_gradient(const TensorIn& logits, const TensorIn& targets,
                                          const TensorOut& gradient, LossWorkspace& workspace,
                                          const Stream& stream, const BceOptions& options = {},
                                          const LossOutputs& outputs = {}) {
  return bce_with_logits_with_gradient(logits, targets, {}, gradient, workspace, stream, options,
                                       outputs);
}

}  // namespace tenure
