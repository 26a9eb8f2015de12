#include <tenure/internal/cuda_call.hpp>

#include "fused_gpu.hpp"

namespace tenure::detail {

FusedGpu fused_gpu(Device device) {
  return {attribute_of(device, cudaDevAttrMultiProcessorCount),
          attribute_of(device, cudaDevAttrMaxSharedMemoryPerBlockOptin),
          attribute_of(device, cudaDevAttrMaxSharedMemoryPerMultiprocessor), capability_of(device)};
}

}  // namespace tenure::detail
