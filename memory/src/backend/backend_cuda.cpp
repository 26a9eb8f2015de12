// The CUDA back end: finding GPUs, their memory, and blocking copies.
#include <atomic>
#include <cstdlib>
#include <map>
#include <mutex>

#include "address_range_cuda.hpp"
#include "cuda_call.hpp"
#include "memory/src/fail.hpp"
#include "restrictions.hpp"
#include "stream_cuda.hpp"

namespace tenure::detail {
namespace {

std::atomic<bool> unloading = false;

/// A queue for one blocking call. cudaMemcpy and cudaMemset may return early, and their default
/// stream may be busy or captured.
class SpareStream {
 public:
  explicit SpareStream(Device device) : index_(device.index()) {
    const std::scoped_lock lock(spares().mutex);
    node_ = spares().queues.extract(index_);
    if (!node_)
      node_ = spares().queues.extract(spares().queues.emplace(index_, make_cuda_stream(device)));
  }
  SpareStream(const SpareStream&) = delete;
  SpareStream& operator=(const SpareStream&) = delete;
  ~SpareStream() {
    const std::scoped_lock lock(spares().mutex);
    spares().queues.insert(std::move(node_));
  }

  BackendStream* operator->() const noexcept { return node_.mapped().get(); }

 private:
  using Queues = std::multimap<int, std::unique_ptr<BackendStream>>;
  struct Spares {
    std::mutex mutex;
    Queues queues;
  };
  static Spares& spares() {
    static auto* const all = new Spares;  // Never destroyed: static owners use it during exit.
    return *all;
  }

  int index_;
  Queues::node_type node_;
};

struct MemoryBytes {
  std::size_t free = 0;
  std::size_t total = 0;
};

MemoryBytes memory_of(Device device, const char* operation) {
  const CurrentDevice current(device);
  MemoryBytes bytes;
  check_cuda(cudaMemGetInfo(&bytes.free, &bytes.total), operation);
  return bytes;
}

class CudaBackend final : public Backend {
 public:
  [[nodiscard]] std::string name(Device device) const override {
    cudaDeviceProp properties{};
    check_cuda(cudaGetDeviceProperties(&properties, device.index()), "Device::name");
    return properties.name;
  }

  [[nodiscard]] std::unique_ptr<BackendStream> make_stream(Device device) const override {
    return make_cuda_stream(device);
  }

  [[nodiscard]] ForeignStream borrow_stream(Device device, CUstream_st* native) const override {
    return borrow_cuda_stream(device, native);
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

  void make_current(Device device) const override {
    check_cuda(cudaSetDevice(device.index()), "Device::make_current");
  }

  [[nodiscard]] std::size_t capacity(Device device) const override {
    return memory_of(device, "MemoryPool").total;
  }
  [[nodiscard]] std::size_t free_memory(Device device) const override {
    return memory_of(device, "Device::free_memory").free;
  }

  [[nodiscard]] std::unique_ptr<AddressRange> reserve_addresses(Device device,
                                                                std::size_t bytes) const override {
    return reserve_cuda_addresses(device, bytes);
  }

  [[nodiscard]] bool is_pinned(Device device, const std::byte* data) const override {
    const CurrentDevice current(device);
    cudaPointerAttributes attributes{};
    check_cuda(cudaPointerGetAttributes(&attributes, data), "copy");
    return attributes.type != cudaMemoryTypeUnregistered;
  }

  void copy(Device device, const Transfer& transfer) const override {
    const SpareStream queue(device);
    queue->copy(transfer);
    queue->synchronize();
  }

  void fill(Device device, std::span<std::byte> to,
            std::span<const std::byte> element) const override {
    const SpareStream queue(device);
    queue->fill(to, element);
    queue->synchronize();
  }
};

constexpr CudaBackend kCudaBackend;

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
  return {&kCudaBackend, count, "CUDA lists no device"};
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
  ignore_cuda(cudaThreadExchangeStreamCaptureMode(&mode_));
}

CurrentDevice::~CurrentDevice() {
  ignore_cuda(cudaThreadExchangeStreamCaptureMode(&mode_));
  if (changed_) ignore_cuda(cudaSetDevice(previous_));
}

}  // namespace tenure::detail
