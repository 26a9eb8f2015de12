#include <tenure/internal/cuda_call.hpp>

#include "fused_gpu.hpp"
#include "small/small.hpp"

namespace tenure::detail {

FusedGpu fused_gpu(Device device) {
  const CurrentDevice current(device);
  load_small_step();
  return {attribute_of(device, cudaDevAttrMultiProcessorCount),
          attribute_of(device, cudaDevAttrMaxSharedMemoryPerBlockOptin),
          attribute_of(device, cudaDevAttrMaxSharedMemoryPerMultiprocessor), capability_of(device)};
}

}  // namespace tenure::detail
