#include <tenure/internal/fail.hpp>
#include <tenure/internal/label_smoothing.hpp>
#include <tenure/internal/operands.hpp>
#include <tenure/loss/cross_entropy.hpp>

#include "job.hpp"
#include "loss_call.hpp"
#include "queue.hpp"

namespace tenure {
namespace {

using namespace detail;

constexpr const char* kOperation = "cross_entropy";

StridedMatrix matrix_of(const TensorIn& view) {
  return {region_of(view).data, view.stride(0), view.stride(1)};
}

StridedVector vector_of(const TensorIn& view) { return {region_of(view).data, view.stride(0)}; }

void add_targets(CrossEntropyJob& job, LossCall& call, const TensorIn& targets,
                 const CrossEntropyOptions& options) {
  if (is_index(targets.dtype())) {
    require_shape(kOperation, "the labels", targets, {job.rows});
    job.labels = indices_of(targets);
    if (options.reduction == Reduction::mean && (options.ignore_index || options.class_weights)) {
      job.totals.counted_divisor = &job.totals.scratch->divisor;
    }
  } else {
    if (targets.dtype() == DType::uint8)
      fail(kOperation, "labels must be int32 or int64, not uint8");
    call.require_float_targets();
    require_shape(kOperation, "the class probabilities", targets, {job.rows, job.classes});
    if (options.ignore_index) fail(kOperation, "an ignore index needs labels, not probabilities");
    job.probability_type = targets.dtype();
    job.probabilities = matrix_of(targets);
  }

  if (options.class_weights) {
    call.reads("the class weights", *options.class_weights, {job.classes});
    job.class_weights = vector_of(*options.class_weights);
  }
  job.ignores = options.ignore_index.has_value();
  job.ignore_index = options.ignore_index.value_or(0);
  require_label_smoothing(kOperation, options.label_smoothing);
  job.kept = {1 - options.label_smoothing};
  job.spread = {options.label_smoothing / static_cast<double>(job.classes)};
}

void add_outputs(CrossEntropyJob& job, LossCall& call, const CrossEntropyOutputs& outputs) {
  if (const TensorIn* losses = call.item_losses()) job.row_losses = vector_of(*losses);
  if (outputs.log_softmax) {
    call.writes_like_predictions("the log-softmax", *outputs.log_softmax);
    job.log_softmax = matrix_of(*outputs.log_softmax);
  }
  if (outputs.log_sum_exp) {
    call.writes("the log-sum-exp", *outputs.log_sum_exp, {job.rows});
    job.log_sum_exp = vector_of(*outputs.log_sum_exp);
  }
  if (outputs.correct) {
    call.writes_one("the count of correct rows", *outputs.correct, DType::int64);
    job.totals.correct = reinterpret_cast<std::int64_t*>(region_of(*outputs.correct).data);
  }
}

std::optional<Loss> run(const LossRequest& request, const CrossEntropyOptions& options,
                        const CrossEntropyOutputs& outputs) {
  const TensorIn& logits = *request.predictions;
  require_rank(kOperation, "the logits", logits, 2);
  CrossEntropyJob job{.logit_type = logits.dtype(),
                      .probability_type = logits.dtype(),
                      .rows = logits.shape()[0],
                      .classes = logits.shape()[1],
                      .logits = matrix_of(logits)};
  if (job.classes == 0) fail(kOperation, "the logits ", logits.shape(), " have no classes");

  LossCall call(request, options.reduction, {job.rows});
  job.totals = call.totals();
  job.common_upstream = call.common_upstream();
  if (const TensorIn* upstream = call.item_upstream()) job.row_upstream = vector_of(*upstream);
  if (request.gradient != nullptr) job.gradient = matrix_of(*request.gradient);
  add_targets(job, call, *request.targets, options);
  add_outputs(job, call, outputs);

  const auto flag = state_of(request.workspace).use_on(request.stream);
  job.bad_label = flag.data();
  queue(job, request.stream);
  return call.result();
}

}  // namespace

Loss cross_entropy(const TensorIn& logits, const TensorIn& targets, LossWorkspace& workspace,
                   const Stream& stream, const CrossEntropyOptions& options,
                   const CrossEntropyOutputs& outputs) {
  return run({kOperation, workspace, stream, &logits, &targets, &outputs.loss}, options, outputs)
      .value();
}

void cross_entropy_backward(const TensorIn& logits, const TensorIn& targets,
                            const Upstream& upstream, const TensorOut& gradient,
                            LossWorkspace& workspace, const Stream& stream,
                            const CrossEntropyOptions& options) {
  run({kOperation, workspace, stream, &logits, &targets, nullptr, &upstream, &gradient}, options,
      {});
}

Loss cross_entropy_with_gradient(const TensorIn& logits, const TensorIn& targets,
                                 const Upstream& upstream, const TensorOut& gradient,
                                 LossWorkspace& workspace, const Stream& stream,
                                 const CrossEntropyOptions& options,
                                 const CrossEntropyOutputs& outputs) {
  return run({kOperation, workspace, stream, &logits, &targets, &outputs.loss, &upstream,
              &gradient},
             options, outputs)
      .value();
}

}  // namespace tenure
