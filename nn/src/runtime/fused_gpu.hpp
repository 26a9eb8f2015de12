#pragma once

#include <tenure/memory/device.hpp>

namespace tenure::detail {

/// What a GPU offers the fused kernels.
struct FusedGpu {
  /// 0 if they are not to be used.
  int multiprocessors = 0;
  int shared_bytes_per_block = 0;
  int shared_bytes_per_multiprocessor = 0;
  /// Such as 86, for sm_86.
  int capability = 0;
};

FusedGpu fused_gpu(Device device);

}  // namespace tenure::detail
