#pragma once

#include <tenure/memory/stream.hpp>

#include "nvrtc.hpp"

namespace tenure::detail {

/// A kernel with one parameter. It stays loaded, as a caller's graph may launch it at any time.
struct CompiledKernel {
  void* handle = nullptr;
  int shared_bytes = 0;

  void launch(int blocks, int threads, void* argument, const Stream& stream) const;
};

/// Takes the code from memory or the disk cache, or else compiles it. Throws `Error` if that fails.
[[nodiscard]] CompiledKernel load_kernel(const KernelSource& source, const char* name, Device gpu,
                                         int shared_bytes);

}  // namespace tenure::detail
