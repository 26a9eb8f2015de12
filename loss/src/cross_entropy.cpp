#include <tenure/loss/cross_entropy.hpp>

#include "label_smoothing.hpp"
#include "loss_call.hpp"
#include "memory/src/fail.hpp"
#include "reduce.hpp"
#include "tensor/src/operands.hpp"

namespace tenure {
namespace {

using namespace detail;

constexpr const char* kOperation = "cross_entropy";

Loss run(const LossRequest& request, float smoothing) {
  const TensorIn& logits = request.predictions;
  const TensorIn& targets = request.targets;
  require_label_smoothing(kOperation, smoothing);
  require_rank(kOperation, "the logits", logits, 2);
  const Shape rows{logits.shape()[0]};
  CrossEntropyKernel kernel{
      .classes = logits.shape()[1], .logits = walk_of(logits, false), .smoothing = smoothing};
  if (kernel.classes == 0) fail(kOperation, "the logits ", logits.shape(), " have no classes");
  if (is_index(targets.dtype())) {
    require_shape(kOperation, "the labels", targets, rows);
    kernel.labels = indices_of(targets);
  } else {
    require_dtype(kOperation, "targets that are not int32 or int64 labels", targets,
                  DType::float32);
    require_shape(kOperation, "the class probabilities", targets, logits.shape());
    kernel.probabilities = walk_of(targets, false);
  }

  LossCall call(request, rows);
  const auto flag = request.workspace.labels().use_on(request.stream);
  kernel.bad_label = flag.data();
  kernel.out = call.outputs(false);
  reduce(kernel, request.stream);
  return call.take_loss();
}

}  // namespace

Loss cross_entropy(const TensorIn& logits, const TensorIn& targets, LossWorkspace& workspace,
                   const Stream& stream, const CrossEntropyOptions& options) {
  return run({kOperation, logits, targets, workspace, stream, options.reduction},
             options.label_smoothing);
}

void cross_entropy_backward(const TensorIn& logits, const TensorIn& targets,
                            const Upstream& upstream, const TensorOut& gradient,
                            LossWorkspace& workspace, const Stream& stream,
                            const CrossEntropyOptions& options) {
  run({kOperation, logits, targets, workspace, stream, options.reduction, &gradient, &upstream},
      options.label_smoothing);
}

Loss cross_entropy_with_gradient(const TensorIn& logits, const TensorIn& targets,
                                 const TensorOut& gradient, LossWorkspace& workspace,
                                 const Stream& stream, const CrossEntropyOptions& options) {
  return run({kOperation, logits, targets, workspace, stream, options.reduction, &gradient},
             options.label_smoothing);
}

}  // namespace tenure
