#include "elementwise_job.hpp"

#include <algorithm>
#include <array>

#include <tenure/internal/fail.hpp>
#include <tenure/internal/operands.hpp>

#include "queue.hpp"

namespace tenure::detail {

std::optional<Loss> run_elementwise(const LossRequest& request, const ElementwiseLoss& loss) {
  const TensorIn& prototype = request.prototype();
  const Shape& shape = prototype.shape();
  LossCall call(request, loss.reduction, shape);
  ElementwiseJob job{.formula = loss.formula,
                     .prediction_type = prototype.dtype(),
                     .target_type = prototype.dtype(),
                     .parameter = loss.parameter,
                     .common_upstream = call.common_upstream(),
                     .totals = call.totals()};
  if (const TensorIn* targets = request.targets) {
    call.require_float_targets();
    require_shape(request.operation, "like the predictions, the targets", *targets, shape);
    job.target_type = targets->dtype();
  }
  if (const TensorIn* weights = loss.positive_weights) {
    if (shape.rank() == 0) fail(request.operation, "a scalar has no axis for the positive weights");
    call.reads("the positive weights", *weights, {shape.extents().back()});
    job.parameters = strided_rows_of(*weights, false);
  }

  const std::array<std::pair<StridedRows*, const TensorIn*>, 5> operands{
      {{&job.predictions, request.predictions},
       {&job.targets, request.targets},
       {&job.upstream, call.item_upstream()},
       {&job.gradient, request.gradient},
       {&job.losses, call.item_losses()}}};
  const bool flat =
      loss.positive_weights == nullptr && std::ranges::all_of(operands, [](auto operand) {
        return operand.second == nullptr || operand.second->is_contiguous();
      });
  job.grid = grid_of(shape, flat);
  for (const auto& [rows, view] : operands) {
    if (view != nullptr) *rows = strided_rows_of(*view, flat);
  }
  queue(job, request.stream);
  return call.result();
}

}  // namespace tenure::detail
