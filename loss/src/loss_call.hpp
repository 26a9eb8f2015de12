#pragma once

#include <optional>
#include <vector>

#include <tenure/loss/workspace.hpp>

#include "kernels.hpp"

namespace tenure::detail {

/// The arguments that every form of every loss has. The form is told by which outputs it wants.
struct LossRequest {
  const char* operation;
  const TensorIn& predictions;
  const TensorIn& targets;
  LossWorkspace& workspace;
  const Stream& stream;
  Reduction reduction;
  const TensorOut* gradient = nullptr;
  /// Given to the backward form alone, which makes no `Loss`.
  const Upstream* upstream = nullptr;
};

/// Checks a request, allocates its result, and holds its leases while the kernel is queued.
class LossCall {
 public:
  /// `items` is the shape of the unreduced loss.
  LossCall(const LossRequest& request, const Shape& items);

  /// Whether every tensor of the request is contiguous.
  [[nodiscard]] bool is_contiguous() const;
  /// `flat` is as for `walk_of`.
  [[nodiscard]] LossOutputs outputs(bool flat) const;
  /// Empty for the backward form.
  [[nodiscard]] Loss take_loss();

 private:
  [[nodiscard]] const TensorIn* upstream_values() const;

  const LossRequest& request_;
  Shape items_;
  Tensor<float> result_;
  std::vector<Lease> leases_;
};

}  // namespace tenure::detail
