#include <tenure/internal/kernel_cuda.cuh>

#include "kernels.hpp"

namespace tenure::detail {

template void launch_on_cuda(const FillKernel&, const Stream&);
template void launch_on_cuda(const RandomKernel&, const Stream&);
template void launch_on_cuda(const CastKernel&, const Stream&);
template void launch_on_cuda(const ArithmeticKernel&, const Stream&);
template void launch_on_cuda(const ScaleKernel&, const Stream&);
template void launch_on_cuda(const GatherKernel&, const Stream&);

}  // namespace tenure::detail
