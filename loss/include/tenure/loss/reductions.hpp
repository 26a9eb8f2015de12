// The sum and the mean of all elements of an array, as losses. Their gradients do not depend on the
// values, so the backward forms take none.
#pragma once

#include <tenure/api.hpp>
#include <tenure/loss/workspace.hpp>

namespace tenure {

/// The sum of no elements is 0.
TENURE_API Loss sum(const TensorIn& values, LossWorkspace& workspace, const Stream& stream,
                    const LossOutputs& outputs = {});

/// Writes the upstream gradient to each element.
TENURE_API void sum_backward(const Upstream& upstream, const TensorOut& gradient,
                             LossWorkspace& workspace, const Stream& stream);

/// Returns the loss and writes its gradient, in one pass.
TENURE_API Loss sum_with_gradient(const TensorIn& values, const Upstream& upstream,
                                  const TensorOut& gradient, LossWorkspace& workspace,
                                  const Stream& stream, const LossOutputs& outputs = {});

/// The same, with an upstream gradient of 1.
inline Loss sum_with_gradient(const TensorIn& values, const TensorOut& gradient,
                              LossWorkspace& workspace, const Stream& stream,
                              const LossOutputs& outputs = {}) {
  return sum_with_gradient(values, {}, gradient, workspace, stream, outputs);
}

/// The mean of no elements is an error.
TENURE_API Loss mean(const TensorIn& values, LossWorkspace& workspace, const Stream& stream,
                     const LossOutputs& outputs = {});

/// Writes the upstream gradient, divided by the number of elements, to each.
TENURE_API void mean_backward(const Upstream& upstream, const TensorOut& gradient,
                              LossWorkspace& workspace, const Stream& stream);

/// Returns the loss and writes its gradient, in one pass.
TENURE_API Loss mean_with_gradient(const TensorIn& values, const Upstream& upstream,
                                   const TensorOut& gradient, LossWorkspace& workspace,
                                   const Stream& stream, const LossOutputs& outputs = {});

/// The same, with an upstream gradient of 1.
inline Loss mean_with_gradient(const TensorIn& values, const TensorOut& gradient,
                               LossWorkspace& workspace, const Stream& stream,
                               const LossOutputs& outputs = {}) {
  return mean_with_gradient(values, {}, gradient, workspace, stream, outputs);
}

}  // namespace tenure
