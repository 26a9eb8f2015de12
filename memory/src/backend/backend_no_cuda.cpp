// Stands in for the CUDA back end in a CPU-only build.
#include "backend.hpp"

namespace tenure::detail {

const CudaSupport& cuda_support() noexcept {
  static constexpr CudaSupport kAbsent{.absence = "this build of Tenure has no CUDA support"};
  return kAbsent;
}

}  // namespace tenure::detail
