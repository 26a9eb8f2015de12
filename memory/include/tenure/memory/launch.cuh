// Opt-in: launches your kernels on owners and views, in order with their other work.
#pragma once

#include <array>
#include <cstddef>
#include <mutex>
#include <sstream>
#include <tuple>
#include <utility>

#include <cuda_runtime.h>

#include <tenure/memory/detail/interop.hpp>
#include <tenure/memory/launch.hpp>

namespace tenure {

/// What stands between `<<<` and `>>>`, but for the stream.
struct LaunchOptions {
  dim3 grid;
  dim3 block;
  /// Dynamic shared memory. More than 48 KiB is asked for on the kernel's behalf.
  std::size_t shared_bytes = 0;
};

namespace detail {

/// Raises the kernel's limit. It never lowers it, as another thread may be about to need more.
inline void allow_shared_bytes(const void* kernel, std::size_t bytes) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  cudaFuncAttributes now{};
  if (cudaFuncGetAttributes(&now, kernel) == cudaSuccess &&
      std::cmp_greater(bytes, now.maxDynamicSharedSizeBytes)) {
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                         static_cast<int>(bytes));
  }
}

inline cudaError_t launch_on_current_gpu(const void* kernel, const LaunchOptions& options,
                                         void** values, const Stream& on) {
  constexpr std::size_t kUsualSharedBytes = std::size_t{48} << 10;
  const auto& [grid, block, shared_bytes] = options;
  cudaStream_t stream = on.native();
  // A launch that is refused would spoil a capture, so there the limit is raised first.
  if (shared_bytes == 0 || (shared_bytes <= kUsualSharedBytes && !on.capturing())) {
    const cudaError_t status = cudaLaunchKernel(kernel, grid, block, values, shared_bytes, stream);
    // The kernel's static shared memory counts towards the usual limit too.
    if (status != cudaErrorInvalidValue || shared_bytes == 0) return status;
    cudaGetLastError();
  }
  allow_shared_bytes(kernel, shared_bytes);
  return cudaLaunchKernel(kernel, grid, block, values, shared_bytes, stream);
}

[[noreturn]] inline void fail_launch(cudaError_t status, const LaunchOptions& options) {
  cudaGetLastError();  // The exception reports it.
  std::ostringstream message;
  message.imbue(std::locale::classic());
  message << "launch: " << cudaGetErrorString(status) << " (" << cudaGetErrorName(status)
          << "), with ";
  for (const auto& [name, size] :
       {std::pair("grid", options.grid), std::pair("block", options.block)}) {
    message << name << " (" << size.x << ", " << size.y << ", " << size.z << "), ";
  }
  message << "and " << options.shared_bytes << " shared bytes";
  throw DeviceError(message.str(), status);
}

// In the header, since only the CUDA runtime that the caller links knows the caller's kernels.
inline void launch_kernel(const void* kernel, const LaunchOptions& options, void** values,
                          const Stream& stream) {
  const int gpu = stream.device().index();
  int previous = gpu;
  cudaError_t status = cudaGetDevice(&previous);
  if (previous != gpu) status = cudaSetDevice(gpu);
  if (status == cudaSuccess) status = launch_on_current_gpu(kernel, options, values, stream);
  if (previous != gpu) cudaSetDevice(previous);
  if (status != cudaSuccess) fail_launch(status, options);
}

}  // namespace detail

/// Queues `kernel<<<...>>>(arguments...)` on a GPU's stream. An owner, tensor or view stands for a
/// pointer, and an owner or slice also for a span. The kernel reads it if the parameter's elements
/// are const, and otherwise writes it. Other arguments convert as in a call, and are not tracked.
///
/// Throws `DeviceError` if CUDA refuses the launch, and `InvalidArgument` unless the stream is on
/// the GPU that the memory is on.
template <class... Parameters, class... Arguments>
void launch(const Stream& stream, const LaunchOptions& options, void (*kernel)(Parameters...),
            Arguments&&... arguments) {
  detail::require_gpu("launch", stream.device());
  detail::Arguments held(stream, false);
  auto values = held.convert<Parameters...>(std::forward<Arguments>(arguments)...);
  auto addresses = std::apply(
      [](auto&... value) {
        return std::array<void*, sizeof...(value)>{static_cast<void*>(&value)...};
      },
      values);
  detail::launch_kernel(reinterpret_cast<const void*>(kernel), options, addresses.data(), stream);
}

/// The same with no dynamic shared memory.
template <class... Parameters, class... Arguments>
void launch(const Stream& stream, dim3 grid, dim3 block, void (*kernel)(Parameters...),
            Arguments&&... arguments) {
  tenure::launch(stream, LaunchOptions{grid, block}, kernel, std::forward<Arguments>(arguments)...);
}

}  // namespace tenure
