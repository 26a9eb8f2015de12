// Making regions: from a back end or a pool, around foreign memory, and as parts of others.
#include <algorithm>

#include <tenure/memory/detail/region.hpp>

#include "allocation.hpp"
#include "memory/src/backend/restrictions.hpp"
#include "memory/src/fail.hpp"
#include "memory/src/pool/pool_state.hpp"

namespace tenure::detail {
namespace {

/// Memory that no pool owns.
class DirectAllocation final : public DeferringAllocation {
 public:
  DirectAllocation(const char* operation, Device device, MemoryKind kind, std::size_t bytes) {
    if (bytes == 0) return;
    deleter_ = [this, device, kind] { backend_of(device).release(device, kind, data()); };
    std::byte* memory = backend_of(device).allocate(device, kind, bytes);
    if (memory == nullptr) {
      run_deferred(Waiting::yes);
      memory = backend_of(device).allocate(device, kind, bytes);
    }
    start(memory, kind, nullptr);
    if (data() == nullptr) {
      fail<OutOfMemory>(operation, "out of memory on ", device, ": requested ", bytes, " bytes");
    }
  }

  DirectAllocation(const Region& region, std::function<void()> deleter) noexcept
      : deleter_(std::move(deleter)) {
    start(region.data, region.kind, nullptr);
  }

  ~DirectAllocation() override {
    finish_all_work();
    if (deleter_) ignoring_errors(deleter_);
  }

  [[nodiscard]] Origin origin() const override { return {}; }
  void disown() noexcept { deleter_ = nullptr; }

 private:
  std::function<void()> deleter_;
};

Region from_pool(PoolState& pool, const StreamPtr& stream, std::size_t count,
                 std::size_t element_size, CallSite site) {
  require_outside_host_function(pool.operation());
  const std::size_t bytes = checked_bytes(pool.operation(), count, element_size);
  AllocationPtr allocation = pool.allocate(bytes, stream, site);
  std::byte* data = allocation->data();
  return {data, bytes, pool.device(), pool.kind(), std::move(allocation)};
}

Allocation::Origin origin_of(const char* operation, const Region& region) {
  if (!region.allocation) fail(operation, "the owner is default-made, reset or moved from");
  return region.allocation->origin();
}

}  // namespace

Region allocate(Device device, MemoryKind kind, std::size_t count, std::size_t element_size) {
  const char* operation = kind == MemoryKind::pinned ? "HostPinnedPtr" : "DevicePtr";
  require_outside_host_function(operation);
  const std::size_t bytes = checked_bytes(operation, count, element_size);
  run_deferred();
  const AllocationPtr allocation(new DirectAllocation(operation, device, kind, bytes));
  return {allocation->data(), bytes, device, kind, allocation};
}

Region allocate(const MemoryPool& pool, const Stream& stream, std::size_t count,
                std::size_t element_size, CallSite site) {
  const StreamPtr& state = state_of(stream);
  state_of(pool).require_on_device("PoolPtr", *state);
  return from_pool(state_of(pool), state, count, element_size, site);
}

Region allocate(const PinnedPool& pool, std::size_t count, std::size_t element_size,
                CallSite site) {
  return from_pool(state_of(pool), nullptr, count, element_size, site);
}

Region reallocate(const Region& model, std::size_t count, std::size_t element_size, CallSite site) {
  constexpr const char* kOperation = "clone or resize";
  const auto [pool, home] = origin_of(kOperation, model);
  const std::size_t kept = std::min(count, model.bytes / element_size);
  if (home) {
    const auto stream = Inside::make<Stream>(home);
    Region region = from_pool(*pool, state_of(stream), count, element_size, site);
    copy(kOperation, model, region, kept, element_size, &stream);
    return region;
  }
  Region region = pool != nullptr ? from_pool(*pool, nullptr, count, element_size, site)
                                  : allocate(model.device, model.kind, count, element_size);
  copy(kOperation, model, region, kept, element_size, nullptr);
  return region;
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

void release(const Region& region) {
  constexpr const char* kOperation = "release";
  if (region.data == nullptr) return;
  if (region.allocation->is_shared()) fail(kOperation, "a view, guard or graph shares the memory");
  const auto [pool, home] = region.allocation->origin();
  if (home) {
    const Lease after_all_work(kOperation, region, Inside::make<Stream>(home), Access::write);
    pool->hand_out_raw(region.allocation);
  } else if (pool == nullptr) {
    wait_for(kOperation, region, Access::write);
    static_cast<DirectAllocation&>(*region.allocation).disown();
  } else {
    fail(kOperation, "the memory belongs to a PinnedPool");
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

MemoryPool pool_of(const Region& region) {
  return Inside::make<MemoryPool>(*origin_of("PoolPtr::pool", region).pool);
}

Stream stream_of(const Region& region) {
  return Inside::make<Stream>(origin_of("PoolPtr::stream", region).stream);
}

void wait_for(const char* operation, const Region& region, Access access) {
  require_may_block(operation);
  if (region.allocation && region.bytes > 0) region.allocation->wait(access);
}

}  // namespace tenure::detail
