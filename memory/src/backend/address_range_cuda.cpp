// CUDA's virtual memory calls. They are looked up at run time, because linking the driver would
// keep a program from starting on a machine without one.
#include "address_range_cuda.hpp"

#include <cuda.h>

#include "cuda_call.hpp"
#include "memory/src/fail.hpp"
#include "memory/src/round_up.hpp"
#include "restrictions.hpp"

namespace tenure::detail {
namespace {

template <class Function>
Function* driver_function(const char* name) {
  // Not the toolkit's own version: a later one runs on this driver, which would refuse its number.
  constexpr unsigned kOldestDriver = 13'000;
  void* function = nullptr;
  check_cuda(cudaGetDriverEntryPointByVersion(name, &function, kOldestDriver, cudaEnableDefault),
             name);
  if (function == nullptr) throw_cuda_error(cudaErrorCallRequiresNewerDriver, name);
  return reinterpret_cast<Function*>(function);
}

#define TENURE_DRIVER_FUNCTION(name) driver_function<decltype(name)>(#name)

struct Driver {
  decltype(&cuGetErrorString) describe = TENURE_DRIVER_FUNCTION(cuGetErrorString);
  decltype(&cuDeviceGetAttribute) attribute = TENURE_DRIVER_FUNCTION(cuDeviceGetAttribute);
  decltype(&cuMemGetAllocationGranularity) granularity =
      TENURE_DRIVER_FUNCTION(cuMemGetAllocationGranularity);
  decltype(&cuMemAddressReserve) reserve = TENURE_DRIVER_FUNCTION(cuMemAddressReserve);
  decltype(&cuMemAddressFree) unreserve = TENURE_DRIVER_FUNCTION(cuMemAddressFree);
  decltype(&cuMemCreate) create = TENURE_DRIVER_FUNCTION(cuMemCreate);
  decltype(&cuMemRelease) release = TENURE_DRIVER_FUNCTION(cuMemRelease);
  decltype(&cuMemMap) map = TENURE_DRIVER_FUNCTION(cuMemMap);
  decltype(&cuMemUnmap) unmap = TENURE_DRIVER_FUNCTION(cuMemUnmap);
  decltype(&cuMemSetAccess) set_access = TENURE_DRIVER_FUNCTION(cuMemSetAccess);
};

const Driver& driver() {
  static const Driver functions;
  return functions;
}

/// False if memory ran out.
bool succeeded(CUresult status) {
  if (status == CUDA_SUCCESS || status == CUDA_ERROR_OUT_OF_MEMORY) return status == CUDA_SUCCESS;
  const char* cause = nullptr;
  driver().describe(status, &cause);
  // The driver and the runtime number their errors alike.
  throw DeviceError(text("grow a pool: ", cause != nullptr ? cause : "unknown error"), status);
}

CUdeviceptr address_of(std::span<std::byte> pages) {
  return reinterpret_cast<CUdeviceptr>(pages.data());
}

class CudaAddressRange final : public AddressRange {
 public:
  CudaAddressRange(Device device, std::size_t bytes) : device_(device) {
    properties_.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties_.location = {CU_MEM_LOCATION_TYPE_DEVICE, device.index()};
    const CurrentDevice current(device_);
    int supported = 0;
    driver().attribute(&supported, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
                       device.index());
    if (supported == 0 ||
        driver().granularity(&page_bytes_, &properties_, CU_MEM_ALLOC_GRANULARITY_RECOMMENDED) !=
            CUDA_SUCCESS) {
      return;
    }
    const std::size_t size = round_up(bytes, page_bytes_);
    CUdeviceptr start = 0;
    if (driver().reserve(&start, size, 0, 0, 0) != CUDA_SUCCESS) return;
    addresses_ = {reinterpret_cast<std::byte*>(start), size};  // NOLINT(performance-no-int-to-ptr)
  }

  ~CudaAddressRange() override {
    if (addresses_.empty()) return;
    ignoring_errors([this] {
      const CurrentDevice current(device_);
      driver().unreserve(address_of(addresses_), addresses_.size());
    });
  }

  [[nodiscard]] std::span<std::byte> addresses() const noexcept override { return addresses_; }
  [[nodiscard]] std::size_t page_bytes() const noexcept override { return page_bytes_; }

  [[nodiscard]] bool map(std::span<std::byte> pages) override {
    const CurrentDevice current(device_);
    CUmemGenericAllocationHandle memory{};
    if (!succeeded(driver().create(&memory, pages.size(), &properties_, 0))) return false;
    CUresult status = driver().map(address_of(pages), pages.size(), 0, memory, 0);
    driver().release(memory);  // The mapping holds it from here.
    if (!succeeded(status)) return false;

    const CUmemAccessDesc access{properties_.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    status = driver().set_access(address_of(pages), pages.size(), &access, 1);
    if (status != CUDA_SUCCESS) unmap(pages);
    return succeeded(status);
  }

  void unmap(std::span<std::byte> pages) noexcept override {
    ignoring_errors([&] {
      const CurrentDevice current(device_);
      driver().unmap(address_of(pages), pages.size());
    });
  }

 private:
  Device device_;
  CUmemAllocationProp properties_{};
  std::size_t page_bytes_ = 0;
  std::span<std::byte> addresses_;
};

}  // namespace

std::unique_ptr<AddressRange> reserve_cuda_addresses(Device device, std::size_t bytes) {
  auto range = std::make_unique<CudaAddressRange>(device, bytes);
  if (range->addresses().empty()) return nullptr;
  return range;
}

}  // namespace tenure::detail
