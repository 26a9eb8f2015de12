// The two kernels of cross-entropy. Their device must be current.
#pragma once

#include "plan.hpp"

namespace tenure::detail {

[[nodiscard]] GpuLimits limits_of(Device device);
/// For tests: makes later calls plan for a smaller GPU, on which little data reaches every plan.
void assume_limits(Device device, const GpuLimits& gpu);

void launch_short_rows(const CrossEntropyJob& job, const ShortRowsPlan& plan, const Stream& stream);
void launch_long_rows(const CrossEntropyJob& job, const LongRowsPlan& plan, const GpuLimits& gpu,
                      const Stream& stream);

/// The largest cluster, in blocks, that the current device can run for long rows. `gpu.cluster` is
/// not read.
[[nodiscard]] int largest_cluster(const GpuLimits& gpu);

}  // namespace tenure::detail
