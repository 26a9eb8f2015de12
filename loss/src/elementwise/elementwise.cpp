#include <limits>

#include <tenure/internal/fail.hpp>
#include <tenure/loss/elementwise.hpp>

#include "elementwise_job.hpp"

namespace tenure {
namespace {

using namespace detail;
using Float = std::numeric_limits<float>;

constexpr const char* kMse = "mse";
constexpr const char* kHuber = "huber";
constexpr const char* kBce = "bce_with_logits";

std::optional<Loss> run(const LossRequest& request, const MseOptions& options) {
  return run_elementwise(request, {FormulaKind::squared_error, options.reduction});
}

std::optional<Loss> run(const LossRequest& request, const HuberOptions& options) {
  if (!(options.delta >= Float::min() && options.delta <= Float::max())) {
    fail(kHuber, "delta must be a positive float32, not ", options.delta);
  }
  return run_elementwise(request, {FormulaKind::huber, options.reduction, options.delta});
}

std::optional<Loss> run(const LossRequest& request, const BceOptions& options) {
  if (!(options.positive_weight >= 0 && options.positive_weight <= Float::max())) {
    fail(kBce, "the positive weight must be a finite float32 from 0 up, not ",
         options.positive_weight);
  }
  return run_elementwise(
      request, {FormulaKind::binary_cross_entropy, options.reduction, options.positive_weight,
                options.positive_weights ? &*options.positive_weights : nullptr});
}

}  // namespace

Loss mse(const TensorIn& predictions, const TensorIn& targets, LossWorkspace& workspace,
         const Stream& stream, const MseOptions& options, const LossOutputs& outputs) {
  return run({kMse, workspace, stream, &predictions, &targets, &outputs.loss}, options).value();
}

void mse_backward(const TensorIn& predictions, const TensorIn& targets, const Upstream& upstream,
                  const TensorOut& gradient, LossWorkspace& workspace, const Stream& stream,
                  const MseOptions& options) {
  run({kMse, workspace, stream, &predictions, &targets, nullptr, &upstream, &gradient}, options);
}

Loss mse_with_gradient(const TensorIn& predictions, const TensorIn& targets,
                       const Upstream& upstream, const TensorOut& gradient,
                       LossWorkspace& workspace, const Stream& stream, const MseOptions& options,
                       const LossOutputs& outputs) {
  return run({kMse, workspace, stream, &predictions, &targets, &outputs.loss, &upstream, &gradient},
             options)
      .value();
}

Loss huber(const TensorIn& predictions, const TensorIn& targets, LossWorkspace& workspace,
           const Stream& stream, const HuberOptions& options, const LossOutputs& outputs) {
  return run({kHuber, workspace, stream, &predictions, &targets, &outputs.loss}, options).value();
}

void huber_backward(const TensorIn& predictions, const TensorIn& targets, const Upstream& upstream,
                    const TensorOut& gradient, LossWorkspace& workspace, const Stream& stream,
                    const HuberOptions& options) {
  run({kHuber, workspace, stream, &predictions, &targets, nullptr, &upstream, &gradient}, options);
}

Loss huber_with_gradient(const TensorIn& predictions, const TensorIn& targets,
                         const Upstream& upstream, const TensorOut& gradient,
                         LossWorkspace& workspace, const Stream& stream,
                         const HuberOptions& options, const LossOutputs& outputs) {
  return run({kHuber, workspace, stream, &predictions, &targets, &outputs.loss, &upstream,
              &gradient},
             options)
      .value();
}

Loss bce_with_logits(const TensorIn& logits, const TensorIn& targets, LossWorkspace& workspace,
                     const Stream& stream, const BceOptions& options, const LossOutputs& outputs) {
  return run({kBce, workspace, stream, &logits, &targets, &outputs.loss}, options).value();
}

void bce_with_logits_backward(const TensorIn& logits, const TensorIn& targets,
                              const Upstream& upstream, const TensorOut& gradient,
                              LossWorkspace& workspace, const Stream& stream,
                              const BceOptions& options) {
  run({kBce, workspace, stream, &logits, &targets, nullptr, &upstream, &gradient}, options);
}

Loss bce_with_logits_with_gradient(const TensorIn& logits, const TensorIn& targets,
                                   const Upstream& upstream, const TensorOut& gradient,
                                   LossWorkspace& workspace, const Stream& stream,
                                   const BceOptions& options, const LossOutputs& outputs) {
  return run({kBce, workspace, stream, &logits, &targets, &outputs.loss, &upstream, &gradient},
             options)
      .value();
}

}  // namespace tenure
