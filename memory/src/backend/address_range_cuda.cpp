// A range of addresses through CUDA's virtual memory management.
#include "address_range_cuda.hpp"

#include <tenure/internal/cuda_call.hpp>
#include <tenure/internal/restrictions.hpp>
#include <tenure/internal/round_up.hpp>

#include "driver_cuda.hpp"

namespace tenure::detail {
namespace {

/// False if memory ran out.
bool succeeded(CUresult status) {
  if (status == CUDA_ERROR_OUT_OF_MEMORY) return false;
  check_driver(status, "grow a pool");
  return true;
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
      driver().unreserve(device_address(addresses_.data()), addresses_.size());
    });
  }

  [[nodiscard]] std::span<std::byte> addresses() const noexcept override { return addresses_; }
  [[nodiscard]] std::size_t page_bytes() const noexcept override { return page_bytes_; }

  [[nodiscard]] bool map(std::span<std::byte> pages) override {
    const CurrentDevice current(device_);
    CUmemGenericAllocationHandle memory{};
    return succeeded(driver().create(&memory, pages.size(), &properties_, 0)) &&
           map_handle(pages, memory);
  }

  [[nodiscard]] bool remap(std::span<std::byte> from, std::byte* to) override {
    const CurrentDevice current(device_);
    CUmemGenericAllocationHandle memory{};
    return succeeded(driver().retain(&memory, from.data())) &&
           map_handle({to, from.size()}, memory);
  }

  void unmap(std::span<std::byte> pages) noexcept override {
    ignoring_errors([&] {
      const CurrentDevice current(device_);
      driver().unmap(device_address(pages.data()), pages.size());
    });
  }

 private:
  /// Releases the handle, since the mapping holds the memory from here.
  bool map_handle(std::span<std::byte> pages, CUmemGenericAllocationHandle memory) {
    CUresult status = driver().map(device_address(pages.data()), pages.size(), 0, memory, 0);
    driver().release(memory);
    if (!succeeded(status)) return false;

    const CUmemAccessDesc access{properties_.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    status = driver().set_access(device_address(pages.data()), pages.size(), &access, 1);
    if (status != CUDA_SUCCESS) unmap(pages);
    return succeeded(status);
  }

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
