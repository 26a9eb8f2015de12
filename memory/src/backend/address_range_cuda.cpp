// A range of addresses through CUDA's virtual memory management.
#include "address_range_cuda.hpp"

#include <cstdint>
#include <optional>
#include <vector>

#include <gsl/util>

#include <tenure/internal/cuda_call.hpp>
#include <tenure/internal/restrictions.hpp>
#include <tenure/internal/round_up.hpp>

#include "driver_cuda.hpp"

namespace tenure::detail {
namespace {

/// False if memory ran out.
bool succeeded(CUresult status) {
  if (status == CUDA_ERROR_OUT_OF_MEMORY) return false;
  check_driver(status, "map memory");
  return true;
}

class CudaAddressRange final : public ShareableRange {
 public:
  CudaAddressRange(Device device, std::size_t bytes, std::span<const int> peers) : device_(device) {
    const auto allow = [this](int gpu) {
      access_.push_back({{CU_MEM_LOCATION_TYPE_DEVICE, gpu}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE});
    };
    allow(device.index());
    for (const int peer : peers) allow(peer);
    const CurrentDevice current(device_);
    properties_.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties_.location = access_.front().location;
    properties_.allocFlags.gpuDirectRDMACapable =
        has(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) ? 1 : 0;
    if (!has(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) ||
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
      if (shared_) driver().release(*shared_);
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

  [[nodiscard]] bool map_shareable(std::span<std::byte> pages) override {
    const CurrentDevice current(device_);
    CUmemAllocationProp properties = properties_;
    properties.requestedHandleTypes = kDescriptor;
    CUmemGenericAllocationHandle memory{};
    if (!succeeded(driver().create(&memory, pages.size(), &properties, 0))) return false;
    const auto release = gsl::finally([&, release = driver().release] {
      if (!shared_) release(memory);
    });
    if (map_kept(pages, memory)) shared_ = memory;
    return shared_.has_value();
  }

  [[nodiscard]] host::Descriptor export_memory() override {
    const CurrentDevice current(device_);
    device_.make_current();  // This thread may have no context yet.
    int number = -1;
    check_driver(driver().export_handle(&number, shared_.value(), kDescriptor, 0), "export_memory");
    return host::Descriptor(number);
  }

  [[nodiscard]] bool map_imported(std::span<std::byte> pages,
                                  const host::Descriptor& memory) override {
    const CurrentDevice current(device_);
    device_.make_current();
    // NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the driver takes it.
    auto* number = reinterpret_cast<void*>(std::intptr_t{memory.number()});
    CUmemGenericAllocationHandle handle{};
    return succeeded(driver().import_handle(&handle, number, kDescriptor)) &&
           map_handle(pages, handle);
  }

 private:
  static constexpr CUmemAllocationHandleType kDescriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

  [[nodiscard]] bool has(CUdevice_attribute feature) const {
    int value = 0;
    driver().attribute(&value, feature, device_.index());
    return value != 0;
  }

  /// Releases the handle, since the mapping holds the memory from here.
  bool map_handle(std::span<std::byte> pages, CUmemGenericAllocationHandle memory) {
    const auto release = gsl::finally([release = driver().release, memory] { release(memory); });
    return map_kept(pages, memory);
  }

  bool map_kept(std::span<std::byte> pages, CUmemGenericAllocationHandle memory) {
    const CUdeviceptr start = device_address(pages.data());
    if (!succeeded(driver().map(start, pages.size(), 0, memory, 0))) return false;
    const CUresult status =
        driver().set_access(start, pages.size(), access_.data(), access_.size());
    if (status != CUDA_SUCCESS) unmap(pages);
    return succeeded(status);
  }

  Device device_;
  CUmemAllocationProp properties_{};
  std::vector<CUmemAccessDesc> access_;
  /// Kept for exporting.
  std::optional<CUmemGenericAllocationHandle> shared_;
  std::size_t page_bytes_ = 0;
  std::span<std::byte> addresses_;
};

}  // namespace

std::unique_ptr<ShareableRange> reserve_cuda_addresses(Device device, std::size_t bytes,
                                                       std::span<const int> peers) {
  auto range = std::make_unique<CudaAddressRange>(device, bytes, peers);
  if (range->addresses().empty()) return nullptr;
  return range;
}

}  // namespace tenure::detail
