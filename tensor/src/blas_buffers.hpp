// OpenBLAS maps a buffer for each call that runs beside others, and keeps it. If the address space
// is limited, as by ulimit -v, and has no room for one, it retries for ever. So under such a limit
// its buffers are mapped beforehand, where there is room, and calls take turns on those.
#pragma once

#include <mutex>

namespace tenure::detail {

/// A usual build of OpenBLAS has buffers for so many calls at once.
inline constexpr int kMaxBlasCalls = 64;

/// Call this before queuing a GEMM. Throws `OutOfMemory` if there is no room for one buffer.
void reserve_blas_buffers();

/// Hold this during a call. It locks nothing unless the address space is limited.
[[nodiscard]] std::unique_lock<std::mutex> take_blas_buffer();

}  // namespace tenure::detail
