// Stands in for the CUDA back end in a CPU-only build.
#include "backend.hpp"

namespace tenure::detail {

const CudaSupport& cuda_support() noexcept {
  static constexpr CudaSupport kAbsent;
  return kAbsent;
}

NoGpu why_no_cuda() {
  return {NoGpu::Cause::cpu_only_build, "this build of Tenure has no CUDA support"};
}

}  // namespace tenure::detail
