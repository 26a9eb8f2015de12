// Large blocking copies between a GPU and ordinary host memory pass through pinned memory, on
// several threads. Each GPU has one such staging area, made on first use.
#pragma once

#include <cstddef>

#include <tenure/api.hpp>
#include <tenure/memory/device.hpp>

namespace tenure {

struct StagingOptions {
  /// The most threads that work on copies at a time, the caller's included, and never more than the
  /// machine has. 0 turns staging off.
  unsigned threads = 12;
  /// The pinned memory of the area: at least 128 KiB for each thread, and best 4 MiB.
  std::size_t bytes = std::size_t{48} << 20;
};

/// Blocks for a copy in progress, and frees the present area. It has no effect on the CPU.
/// Throws `InvalidArgument` if `bytes` is too little for the threads.
TENURE_API void set_staging(Device device, const StagingOptions& options);

}  // namespace tenure
