#include <tenure/internal/kernel_cuda.cuh>

#include "data/batch_kernels.hpp"
#include "layers/batch_norm_kernels.hpp"
#include "layers/gate_kernels.hpp"
#include "layers/layer_kernels.hpp"
#include "optimizers/update_kernels.hpp"
#include "ranks/all_reduce_kernels.hpp"

namespace tenure::detail {

template void launch_on_cuda(const StageKernel&, const Stream&);
template void launch_on_cuda(const ScoreKernel&, const Stream&);

template void launch_on_cuda(const ActivateKernel<Shift>&, const Stream&);
template void launch_on_cuda(const ActivateKernel<Normalise>&, const Stream&);
template void launch_on_cuda(const ActivationBackwardKernel&, const Stream&);
template void launch_on_cuda(const BlendKernel&, const Stream&);
template void launch_on_cuda(const ReshapeKernel&, const Stream&);
template void launch_on_cuda(const ScalingKernel&, const Stream&);
template void launch_on_cuda(const DropoutKernel&, const Stream&);
template void launch_on_cuda(const NormBackwardKernel&, const Stream&);
template void launch_on_cuda(const SoftmaxKernel&, const Stream&);
template void launch_on_cuda(const ShareGradientKernel&, const Stream&);
template void launch_on_cuda(const SoftmaxBackwardKernel&, const Stream&);

template void launch_on_cuda(const ColumnSumsKernel<BiasGradientJob>&, const Stream&);
template void launch_on_cuda(const ColumnSumsKernel<SquaresJob>&, const Stream&);
template void launch_on_cuda(const ColumnSumsKernel<StatisticsJob>&, const Stream&);
template void launch_on_cuda(const ColumnSumsKernel<NormGradientJob>&, const Stream&);

template void launch_on_cuda(const FinalizeStepKernel&, const Stream&);
template void launch_on_cuda(const DropoutKeyKernel&, const Stream&);
template void launch_on_cuda(const PrepareGradientsKernel&, const Stream&);
template void launch_on_cuda(const CommitStatisticsKernel&, const Stream&);
template void launch_on_cuda(const UpdateKernel&, const Stream&);

template void launch_on_cuda(const BeforeAllReduceKernel&, const Stream&);
template void launch_on_cuda(const AfterAllReduceKernel&, const Stream&);
template void launch_on_cuda(const JointStatisticsKernel&, const Stream&);
template void launch_on_cuda(const JointCorrectionsKernel&, const Stream&);

}  // namespace tenure::detail
