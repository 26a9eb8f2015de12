// Making regions: from a back end or a pool, around foreign memory, and as parts of others.
#include <tenure/internal/fail.hpp>
#include <tenure/memory/detail/lease.hpp>

#include "pool/pool_state.hpp"
#include "sizes.hpp"
#include "tracking/direct_allocation.hpp"

namespace tenure::detail {

Region allocate(Device device, MemoryKind kind, std::size_t count, std::size_t element_size,
                std::optional<Alignment> alignment) {
  const char* operation = kind == MemoryKind::pinned ? "HostPinnedPtr" : "DevicePtr";
  return DirectAllocation::make(operation, device, kind, type_for(kind),
                                checked_bytes(operation, count, element_size),
                                checked_alignment(operation, alignment, kDefaultAlignment));
}

Region allocate(const MemoryPool& pool, const Stream& stream, std::size_t count,
                std::size_t element_size, std::optional<Alignment> alignment, CallSite site) {
  return state_of(pool).allocate_tracked(state_of(stream), count, element_size, alignment, site);
}

Region allocate(const PinnedPool& pool, std::size_t count, std::size_t element_size,
                std::optional<Alignment> alignment, CallSite site) {
  return state_of(pool).allocate_tracked(nullptr, count, element_size, alignment, site);
}

Region untracked(const void* data, std::size_t count, std::size_t element_size, Device device,
                 MemoryKind kind) {
  if (data == nullptr && count > 0) fail("Span", "a null pointer cannot hold ", count, " elements");
  // Regions carry no constness; the typed layer above them does.
  auto* bytes = static_cast<std::byte*>(const_cast<void*>(data));
  return {bytes, checked_bytes("Span", count, element_size), device, kind, {}};
}

Region adopt(Region region, std::function<void()> deleter) {
  region.allocation = AllocationPtr(new DirectAllocation(region, std::move(deleter)));
  return region;
}

Region pin(Region region, std::function<void()> deleter) {
  constexpr const char* kOperation = "HostPinnedPtr::pin";
  require_outside_host_function(kOperation);
  if (region.bytes == 0) return adopt(std::move(region), std::move(deleter));
  run_deferred(may_block() ? Waiting::yes : Waiting::no);  // A dropped owner may still lock it.
  const Backend& backend = backend_of(region.device);
  const auto unpin = [&backend, device = region.device, data = region.data] {
    backend.unpin(device, data);
  };
  if (!backend.pin(region.device, {region.data, region.bytes}))
    fail<OutOfMemory>(kOperation, "out of memory: cannot page-lock ", region.bytes, " bytes");
  try {
    return adopt(std::move(region), [unpin, deleter = std::move(deleter)] {
      unpin();
      deleter();
    });
  } catch (...) {
    unpin();
    throw;
  }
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

void fail_index(std::size_t index, std::size_t size) {
  fail("read_value", "there is no element ", index, " among ", size);
}

void require_elements(const Region& region, std::size_t element_size, std::size_t alignment) {
  if (region.bytes % element_size != 0) {
    fail("as", region.bytes, " bytes are not a whole number of elements of ", element_size);
  }
  if (const std::size_t padding = padding_for(region.data, alignment); padding > 0) {
    fail("as", "the elements need an alignment of ", alignment, " bytes, and the view starts ",
         alignment - padding, " past one");
  }
}

void wait_for(const char* operation, const Region& region, Access access) {
  require_may_block(operation);
  if (region.allocation && region.bytes > 0)
    region.allocation->wait(operation, footprint_of(region), access);
}

}  // namespace tenure::detail
