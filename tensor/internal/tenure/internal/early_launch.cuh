#pragma once

#include <cuda_runtime.h>

#include <tenure/internal/cuda_call.hpp>
#include <tenure/internal/early_launch.hpp>
#include <tenure/internal/kernel_order.cuh>

namespace tenure::detail {

struct LaunchShape {
  dim3 blocks;
  int threads;
  std::size_t shared_bytes = 0;
  /// Makes it a plain launch. An early one keeps the split between L1 and shared memory that the
  /// kernel before it chose.
  bool needs_cache = false;
};

/// On the current GPU. The kernel must call `follow_earlier_kernel` before it touches memory.
template <class... Parameters, class... Arguments>
void launch_early(void (*kernel)(Parameters...), const LaunchShape& shape, const Stream& stream,
                  const Arguments&... arguments) {
  cudaLaunchAttribute early{.id = cudaLaunchAttributeProgrammaticStreamSerialization,
                            .val = {.programmaticStreamSerializationAllowed = 1}};
  const cudaLaunchConfig_t config{
      .gridDim = shape.blocks,
      .blockDim = dim3(shape.threads),
      .dynamicSmemBytes = shape.shared_bytes,
      .stream = stream.native(),
      .attrs = &early,
      .numAttrs = !shape.needs_cache && may_launch_early(stream) ? 1U : 0U};
  check_cuda(cudaLaunchKernelEx(&config, kernel, arguments...), "launch a kernel");
}

}  // namespace tenure::detail
