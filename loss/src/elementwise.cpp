#include <tenure/loss/elementwise.hpp>

#include "loss_call.hpp"
#include "reduce.hpp"
#include "tensor/src/operands.hpp"

namespace tenure {
namespace {

using namespace detail;

constexpr const char* kMse = "mse";
constexpr const char* kBce = "bce_with_logits";

template <class Formula>
Loss run(const LossRequest& request) {
  const Shape& shape = request.predictions.shape();
  require_dtype(request.operation, "the targets", request.targets, DType::float32);
  require_shape(request.operation, "like the predictions, the targets", request.targets, shape);

  LossCall call(request, shape);
  const bool flat = call.is_contiguous();
  reduce(ElementwiseKernel<Formula>{grid_of(shape, flat), walk_of(request.predictions, flat),
                                    walk_of(request.targets, flat), call.outputs(flat)},
         request.stream);
  return call.take_loss();
}

}  // namespace

Loss mse(const TensorIn& predictions, const TensorIn& targets, LossWorkspace& workspace,
         const Stream& stream, const MseOptions& options) {
  return run<SquaredError>({kMse, predictions, targets, workspace, stream, options.reduction});
}

void mse_backward(const TensorIn& predictions, const TensorIn& targets, const Upstream& upstream,
                  const TensorOut& gradient, LossWorkspace& workspace, const Stream& stream,
                  const MseOptions& options) {
  run<SquaredError>(
      {kMse, predictions, targets, workspace, stream, options.reduction, &gradient, &upstream});
}

Loss mse_with_gradient(const TensorIn& predictions, const TensorIn& targets,
                       const TensorOut& gradient, LossWorkspace& workspace, const Stream& stream,
                       const MseOptions& options) {
  return run<SquaredError>(
      {kMse, predictions, targets, workspace, stream, options.reduction, &gradient});
}

Loss bce_with_logits(const TensorIn& logits, const TensorIn& targets, LossWorkspace& workspace,
                     const Stream& stream, const BceOptions& options) {
  return run<BinaryCrossEntropy>({kBce, logits, targets, workspace, stream, options.reduction});
}

void bce_with_logits_backward(const TensorIn& logits, const TensorIn& targets,
                              const Upstream& upstream, const TensorOut& gradient,
                              LossWorkspace& workspace, const Stream& stream,
                              const BceOptions& options) {
  run<BinaryCrossEntropy>(
      {kBce, logits, targets, workspace, stream, options.reduction, &gradient, &upstream});
}

Loss bce_with_logits_with_gradient(const TensorIn& logits, const TensorIn& targets,
                                   const TensorOut& gradient, LossWorkspace& workspace,
                                   const Stream& stream, const BceOptions& options) {
  return run<BinaryCrossEntropy>(
      {kBce, logits, targets, workspace, stream, options.reduction, &gradient});
}

}  // namespace tenure
