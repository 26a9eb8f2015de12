#include "shared_allocation.hpp"

#include <algorithm>

#include <tenure/internal/round_up.hpp>

#include "backend/driver_memory.hpp"
#include "pool/pool_state.hpp"

namespace tenure::detail {

SharedPages::SharedPages(const char* operation, Device device, std::size_t bytes) {
  host::require_sharing(operation);
  const Backend& backend = backend_of(device);
  if (bytes > backend.capacity(device))
    fail<OutOfMemory>(operation, "out of memory on ", device, ": requested ", bytes, " bytes");
  range_ = backend.reserve_addresses(device, bytes + (2 * kMaxAlignment), {});
  if (!range_) fail(operation, "sharing needs virtual memory, which ", device, " lacks");
  const std::span all = range_->addresses();
  pages_ = all.subspan(padding_for(all.data(), kMaxAlignment),
                       round_up(std::max<std::size_t>(bytes, 1), range_->page_bytes()));
}

SharedPages::~SharedPages() {
  if (is_mapped_) range_->unmap(pages_);
}

bool SharedPages::map(const host::Descriptor& imported) {
  is_imported_ = static_cast<bool>(imported);
  is_mapped_ = imported ? range_->map_imported(pages_, imported) : range_->map_shareable(pages_);
  return is_mapped_;
}

SharedAllocation::SharedAllocation(const char* operation, Device device, std::size_t bytes,
                                   const Origin& origin)
    : pool_(origin.pool != nullptr ? origin.pool->shared_from_this() : nullptr),
      stream_(origin.stream),
      pages_(operation, device, bytes) {
  start({pages_.pages().data(), bytes}, MemoryKind::device, stream_.get());
}

Region SharedAllocation::make(const char* operation, Device device, std::size_t bytes,
                              std::size_t alignment, const Origin& origin,
                              const host::Descriptor& imported) {
  require_outside_host_function(operation);
  run_deferred();
  auto* const made = new SharedAllocation(operation, device, bytes, origin);
  made->set_alignment(alignment);
  Region region{made->data(), bytes, device, MemoryKind::device, AllocationPtr(made)};
  obtain_or_fail(operation, device, MemoryKind::device, bytes,
                 [&] { return made->pages_.map(imported); });
  return region;
}

Region allocate_shareable(Device device, std::size_t count, std::size_t element_size) {
  constexpr const char* kOperation = "DevicePtr::shareable";
  return SharedAllocation::make(kOperation, device, checked_bytes(kOperation, count, element_size));
}

}  // namespace tenure::detail
