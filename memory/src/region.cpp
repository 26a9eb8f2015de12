// Making regions: straight from a back end, around foreign memory, and as parts of others.
#include <tenure/memory/detail/region.hpp>

#include "allocation.hpp"
#include "fail.hpp"
#include "restrictions.hpp"

namespace tenure::detail {
namespace {

class DirectAllocation final : public Allocation {
 public:
  DirectAllocation(const char* operation, Device device, MemoryKind kind, std::size_t bytes)
      : Allocation(kind),
        device_(device),
        kind_(kind),
        data_(backend_of(device).allocate(device, kind, bytes)) {
    if (data_ == nullptr) {
      fail<OutOfMemory>(operation, "out of memory on ", device, ": requested ", bytes, " bytes");
    }
  }

  ~DirectAllocation() {
    ignoring_errors([this] { wait(Access::write); });
    backend_of(device_).release(device_, kind_, data_);
  }

  [[nodiscard]] std::byte* data() const noexcept { return data_; }

 private:
  Device device_;
  MemoryKind kind_;
  std::byte* data_;
};

}  // namespace

Region allocate(Device device, MemoryKind kind, std::size_t count, std::size_t element_size) {
  const char* operation = kind == MemoryKind::pinned ? "HostPinnedPtr" : "DevicePtr";
  require_outside_host_function(operation);
  const std::size_t bytes = checked_bytes(operation, count, element_size);
  if (bytes == 0) return {nullptr, 0, device, kind, nullptr};
  run_deferred();
  const auto allocation = make_deferring<DirectAllocation>(operation, device, kind, bytes);
  return {allocation->data(), bytes, device, kind, allocation};
}

Region untracked(const void* data, std::size_t count, std::size_t element_size, Device device,
                 MemoryKind kind) {
  if (data == nullptr && count > 0) fail("Span", "a null pointer cannot hold ", count, " elements");
  // Regions carry no constness; the typed layer above them does.
  auto* bytes = static_cast<std::byte*>(const_cast<void*>(data));
  return {bytes, checked_bytes("Span", count, element_size), device, kind, nullptr};
}

Region slice(const Region& whole, std::size_t offset, std::size_t count, std::size_t element_size) {
  const std::size_t size = whole.bytes / element_size;
  if (offset > size || count > size - offset) {
    fail("slice", count, " elements from offset ", offset, " do not fit in ", size);
  }
  Region part = whole;
  part.data += offset * element_size;
  part.bytes = count * element_size;
  return part;
}

void wait_for(const char* operation, const Region& region, Access access) {
  require_may_block(operation);
  if (region.allocation && region.bytes > 0) region.allocation->wait(access);
}

}  // namespace tenure::detail
