#include "batch_kernels.hpp"
#include "layer_kernels.hpp"
#include "tensor/src/launch_cuda.cuh"
#include "update_kernels.hpp"

namespace tenure::detail {

template void launch_on_cuda(const StageKernel&, const Stream&);
template void launch_on_cuda(const ScoreKernel&, const Stream&);
template void launch_on_cuda(const ActivateKernel&, const Stream&);
template void launch_on_cuda(const SlopeKernel&, const Stream&);
template void launch_on_cuda(const DecideKernel&, const Stream&);
template void launch_on_cuda(const UpdateKernel<SgdRule>&, const Stream&);
template void launch_on_cuda(const UpdateKernel<AdamRule>&, const Stream&);

}  // namespace tenure::detail
