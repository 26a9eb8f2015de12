// The CUDA back end: finding GPUs, their memory, and blocking copies.
#include <atomic>
#include <cstdlib>

#include "cuda_call.hpp"
#include "fail.hpp"
#include "queue_cuda.hpp"
#include "restrictions.hpp"

namespace tenure::detail {
namespace {

std::atomic<bool> unloading = false;

class CudaBackend final : public Backend {
 public:
  [[nodiscard]] std::string name(Device device) const override {
    cudaDeviceProp properties{};
    check_cuda(cudaGetDeviceProperties(&properties, device.index()), "Device::name");
    return properties.name;
  }

  [[nodiscard]] std::unique_ptr<Queue> make_queue(Device device) const override {
    return make_cuda_queue(device);
  }

  [[nodiscard]] std::byte* allocate(Device device, MemoryKind kind,
                                    std::size_t bytes) const override {
    const CurrentDevice current(device);
    void* data = nullptr;
    const cudaError_t status = kind == MemoryKind::pinned
                                   ? cudaHostAlloc(&data, bytes, cudaHostAllocPortable)
                                   : cudaMalloc(&data, bytes);
    if (status == cudaErrorMemoryAllocation) {
      ignore_cuda(status);
      return nullptr;
    }
    check_cuda(status, "allocate");
    return static_cast<std::byte*>(data);
  }

  void release(Device device, MemoryKind kind, std::byte* data) const noexcept override {
    ignoring_errors([&] {
      const CurrentDevice current(device);
      ignore_cuda(kind == MemoryKind::pinned ? cudaFreeHost(data) : cudaFree(data));
    });
  }

  // cudaMemcpy and cudaMemset may return early, and non-blocking streams do not wait for them.
  void copy(Device device, std::byte* to, const std::byte* from, std::size_t bytes) const override {
    const CurrentDevice current(device);
    check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, cudaStreamPerThread), "copy");
    check_cuda(cudaStreamSynchronize(cudaStreamPerThread), "copy");
  }

  void fill(Device device, std::span<std::byte> to,
            std::span<const std::byte> element) const override {
    const CurrentDevice current(device);
    fill_on_cuda(to, element, cudaStreamPerThread);
    check_cuda(cudaStreamSynchronize(cudaStreamPerThread), "fill");
  }
};

constexpr CudaBackend kBackend;

CudaSupport detect() noexcept {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  ignore_cuda(status);
  if (status == cudaErrorInsufficientDriver) {
    return {.absence = "the NVIDIA driver is missing, or too old for this CUDA version"};
  }
  if (status != cudaSuccess) return {.absence = cudaGetErrorString(status)};
  // Exit handlers run in reverse, so this one runs before the runtime's own.
  static_cast<void>(std::atexit([] { unloading = true; }));
  return {&kBackend, count, "CUDA lists no device"};
}

}  // namespace

const CudaSupport& cuda_support() noexcept {
  static const CudaSupport support = detect();
  return support;
}

bool cuda_is_unloading() noexcept { return unloading; }

void throw_cuda_error(cudaError_t status, const char* operation) {
  if (!cuda_is_unloading()) ignore_cuda(status);
  const std::string message =
      text(operation, ": ", cudaGetErrorString(status), " (", cudaGetErrorName(status), ")");
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(message);
  throw DeviceError(message, status);
}

CurrentDevice::CurrentDevice(Device device) {
  if (cuda_is_unloading()) throw_cuda_error(cudaErrorCudartUnloading, "select a device");
  check_cuda(cudaGetDevice(&previous_), "select a device");
  changed_ = previous_ != device.index();
  if (changed_) check_cuda(cudaSetDevice(device.index()), "select a device");
}

CurrentDevice::~CurrentDevice() {
  if (changed_) ignore_cuda(cudaSetDevice(previous_));
}

}  // namespace tenure::detail
