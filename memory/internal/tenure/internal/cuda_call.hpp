// What every file that calls the CUDA runtime needs.
#pragma once

#include <cuda_runtime_api.h>

#include <tenure/internal/api.hpp>
#include <tenure/memory/device.hpp>

namespace tenure::detail {

[[noreturn]] TENURE_INTERNAL_API void throw_cuda_error(cudaError_t status, const char* operation);

inline void check_cuda(cudaError_t status, const char* operation) {
  if (status != cudaSuccess) [[unlikely]] {
    throw_cuda_error(status, operation);
  }
}

/// For destructors: leaves no stale last error behind.
inline void ignore_cuda(cudaError_t status) noexcept {
  if (status != cudaSuccess) static_cast<void>(cudaGetLastError());
}

inline int attribute_of(Device gpu, cudaDeviceAttr which) {
  int value = 0;
  check_cuda(cudaDeviceGetAttribute(&value, which, gpu.index()), "ask for a GPU's limits");
  return value;
}

/// Such as 86, for sm_86.
inline int capability_of(Device gpu) {
  return (10 * attribute_of(gpu, cudaDevAttrComputeCapabilityMajor)) +
         attribute_of(gpu, cudaDevAttrComputeCapabilityMinor);
}

/// True once the process is exiting, when CUDA may be unloaded and must not be called.
TENURE_INTERNAL_API bool cuda_is_unloading() noexcept;

/// Makes a GPU current on this thread, and restores the one before it. That is enough for calls
/// that only queue work.
class TENURE_INTERNAL_API DeviceScope {
 public:
  explicit DeviceScope(Device device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  int previous_ = 0;
  bool changed_ = false;
};

/// A `DeviceScope` that also relaxes the thread's capture mode, so that allocating or waiting does
/// not spoil someone's graph capture.
class TENURE_INTERNAL_API CurrentDevice {
 public:
  explicit CurrentDevice(Device device);
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice();

 private:
  DeviceScope device_;
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

}  // namespace tenure::detail
