#include <tenure/internal/cuda_call.hpp>

#include "fused_gpu.hpp"
#include "small/small.hpp"

namespace tenure::detail {

FusedGpu fused_gpu(const Stream& stream) {
  const Device device = stream.device();
  const CurrentDevice current(device);
  FusedGpu gpu{attribute_of(device, cudaDevAttrMultiProcessorCount),
               attribute_of(device, cudaDevAttrMaxSharedMemoryPerBlockOptin),
               attribute_of(device, cudaDevAttrMaxSharedMemoryPerMultiprocessor),
               capability_of(device)};
  gpu.launches_together = can_launch_together(gpu, stream);
  return gpu;
}

}  // namespace tenure::detail
