// For kernels that are launched as early_launch.hpp says. NVRTC reads this file too.
#pragma once

namespace tenure::detail {

/// Waits until the kernel before this one has ended, and its writes can be seen.
__device__ inline void await_earlier_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// The next kernel may start once each block has called this, or ended.
__device__ inline void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

__device__ inline void follow_earlier_kernel() {
  await_earlier_kernel();
  admit_next_kernel();
}

}  // namespace tenure::detail
