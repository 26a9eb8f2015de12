#pragma once

#include <optional>
#include <vector>

#include <tenure/loss/workspace.hpp>

#include "reduce/totals.hpp"

namespace tenure::detail {

/// The arguments that every form of every loss has. Those that a form lacks are null.
struct LossRequest {
  const char* operation;
  LossWorkspace& workspace;
  const Stream& stream;
  const TensorIn* predictions;
  const TensorIn* targets;
  /// Where the caller wants the loss, in the forms that make one.
  const std::optional<TensorOut>* loss;
  const Upstream* upstream = nullptr;
  const TensorOut* gradient = nullptr;

  /// The tensor that gives the call its shape and type.
  [[nodiscard]] const TensorIn& prototype() const {
    return predictions != nullptr ? *predictions : *gradient;
  }
};

/// Checks a request, allocates its result, and holds its leases while the work is queued. Names are
/// nouns for messages, and the tensors must outlive the call.
class LossCall {
 public:
  /// `items` is the shape of the unreduced loss. The caller checks the shape of the targets.
  LossCall(const LossRequest& request, Reduction reduction, const Shape& items);

  /// Throws unless the targets have the predictions' type or the working type.
  void require_float_targets() const;

  /// Adds an input of the working type.
  void reads(const char* name, const TensorIn& input, const Shape& shape);
  /// Adds an output of the working type.
  void writes(const char* name, const TensorIn& output, const Shape& shape);
  /// Adds an output of a single element.
  void writes_one(const char* name, const TensorIn& output, DType dtype);
  /// Adds an output of the predictions' shape and type, which may be the predictions.
  void writes_like_predictions(const char* name, const TensorIn& output);

  /// Adds any other operand.
  void uses(const char* name, const TensorIn& view, Access access) { add({name, &view, access}); }

  [[nodiscard]] MemoryPool pool() const { return request_.workspace.scratch_.pool(); }
  /// Null unless the upstream gradient has a value for each item.
  [[nodiscard]] const TensorIn* item_upstream() const { return item_upstream_; }
  /// Null unless a loss is wanted for each item.
  [[nodiscard]] const TensorIn* item_losses() const { return item_losses_; }
  [[nodiscard]] const CommonUpstream& common_upstream() const { return common_upstream_; }
  [[nodiscard]] const Totals& totals() const { return totals_; }

  /// Empty for the backward form.
  [[nodiscard]] std::optional<Loss> result() const;

 private:
  struct Operand {
    const char* name;
    const TensorIn* view;
    Access access;
    /// True for the predictions, and for the outputs that may overwrite them.
    bool allows_in_place = false;
  };

  void add(const Operand& operand);
  void add_upstream(const Upstream& upstream, const Shape& items);
  void add_result(Reduction reduction, const Shape& items);
  [[nodiscard]] TensorIn allocate(const Shape& shape) const;

  const LossRequest& request_;
  DType working_type_;
  std::vector<Operand> operands_;
  std::optional<TensorIn> result_;
  LeaseSet leases_{request_.operation, request_.stream};
  const TensorIn* item_upstream_ = nullptr;
  const TensorIn* item_losses_ = nullptr;
  CommonUpstream common_upstream_;
  Totals totals_;
};

}  // namespace tenure::detail
