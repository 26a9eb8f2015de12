#include <tenure/loss/reductions.hpp>

#include "elementwise/elementwise_job.hpp"

namespace tenure {
namespace {

using namespace detail;

constexpr ElementwiseLoss kSum{FormulaKind::identity, Reduction::sum};
constexpr ElementwiseLoss kMean{FormulaKind::identity, Reduction::mean};

}  // namespace

Loss sum(const TensorIn& values, LossWorkspace& workspace, const Stream& stream,
         const LossOutputs& outputs) {
  return run_elementwise({"sum", workspace, stream, &values, nullptr, &outputs.loss}, kSum).value();
}

void sum_backward(const Upstream& upstream, const TensorOut& gradient, LossWorkspace& workspace,
                  const Stream& stream) {
  run_elementwise({"sum", workspace, stream, nullptr, nullptr, nullptr, &upstream, &gradient},
                  kSum);
}

Loss sum_with_gradient(const TensorIn& values, const Upstream& upstream, const TensorOut& gradient,
                       LossWorkspace& workspace, const Stream& stream, const LossOutputs& outputs) {
  return run_elementwise(
             {"sum", workspace, stream, &values, nullptr, &outputs.loss, &upstream, &gradient},
             kSum)
      .value();
}

Loss mean(const TensorIn& values, LossWorkspace& workspace, const Stream& stream,
          const LossOutputs& outputs) {
  return run_elementwise({"mean", workspace, stream, &values, nullptr, &outputs.loss}, kMean)
      .value();
}

void mean_backward(const Upstream& upstream, const TensorOut& gradient, LossWorkspace& workspace,
                   const Stream& stream) {
  run_elementwise({"mean", workspace, stream, nullptr, nullptr, nullptr, &upstream, &gradient},
                  kMean);
}

Loss mean_with_gradient(const TensorIn& values, const Upstream& upstream, const TensorOut& gradient,
                        LossWorkspace& workspace, const Stream& stream,
                        const LossOutputs& outputs) {
  return run_elementwise(
             {"mean", workspace, stream, &values, nullptr, &outputs.loss, &upstream, &gradient},
             kMean)
      .value();
}

}  // namespace tenure
