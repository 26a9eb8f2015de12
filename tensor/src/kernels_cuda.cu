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

namespace tenure::detail {
namespace {

__global__ void any_kernel() {}

int find_code_version(Device gpu) {
  const CurrentDevice current(gpu);
  cudaFuncAttributes compiled{};
  check_cuda(cudaFuncGetAttributes(&compiled, any_kernel), "ask for a kernel's limits");
  return std::min(compiled.ptxVersion, capability_of(gpu));
}

}  // namespace

int code_version(Device gpu) {
  thread_local std::pair<int, int> last{-1, 0};
  if (last.first != gpu.index()) last = {gpu.index(), find_code_version(gpu)};
  return last.second;
}

}  // namespace tenure::detail
