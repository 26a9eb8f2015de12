// The two kernels of cross-entropy. Their device must be current.
#pragma once

#include <cuda_runtime_api.h>

#include "plan.hpp"

namespace tenure::detail {

[[nodiscard]] GpuLimits limits_of(Device device);
/// For tests: plans for a smaller GPU from now on, whose every plan is reached with little data.
void assume_limits(Device device, const GpuLimits& gpu);

void launch_short_rows(const CrossEntropyJob& job, const ShortRowsPlan& plan, cudaStream_t stream);
void launch_long_rows(const CrossEntropyJob& job, const LongRowsPlan& plan, const GpuLimits& gpu,
                      cudaStream_t stream);

/// The most blocks that the current device can run as a cluster on long rows. `gpu.cluster` is not
/// read.
[[nodiscard]] int largest_cluster(const GpuLimits& gpu);

}  // namespace tenure::detail
