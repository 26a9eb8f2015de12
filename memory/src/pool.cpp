#include <tenure/memory/pool.hpp>

#include "allocation.hpp"
#include "fail.hpp"
#include "pool_state.hpp"
#include "restrictions.hpp"

namespace tenure {

MemoryPool::MemoryPool(Device device, PoolOptions options) {
  detail::require_outside_host_function("MemoryPool");
  state_ = detail::make_deferring<detail::PoolState>(device, options);
}

Device MemoryPool::device() const noexcept { return state_->device(); }

PoolStats MemoryPool::stats() const { return state_->stats(); }

void MemoryPool::trim() const {
  detail::require_may_block("MemoryPool::trim");
  state_->trim();
}

namespace detail {
namespace {

class PoolAllocation final : public Allocation {
 public:
  PoolAllocation(const MemoryPool& pool, const Stream& stream, std::size_t bytes)
      : Allocation(stream.state()),
        pool_(pool),
        stream_(stream),
        bytes_(bytes),
        block_(bytes > 0 ? pool.state()->allocate(bytes, *stream.state()) : Block{}) {}

  ~PoolAllocation() {
    if (bytes_ == 0) return;
    ignoring_errors(
        [this] { pool_.state()->deallocate(block_, bytes_, stream_.state(), foreign_markers()); });
  }

  [[nodiscard]] const MemoryPool& pool() const noexcept { return pool_; }
  [[nodiscard]] const Stream& stream() const noexcept { return stream_; }
  [[nodiscard]] std::byte* data() const noexcept { return block_.data; }

 private:
  MemoryPool pool_;
  Stream stream_;
  std::size_t bytes_;
  Block block_;
};

const PoolAllocation& pooled(const Region& region) {
  if (!region.allocation) fail("PoolPtr", "an empty owner has no pool and no stream");
  return static_cast<const PoolAllocation&>(*region.allocation);
}

}  // namespace

Region allocate(const MemoryPool& pool, const Stream& stream, std::size_t count,
                std::size_t element_size) {
  require_outside_host_function("PoolPtr");
  if (pool.device() != stream.device()) {
    fail("PoolPtr", "the pool is on ", pool.device(), " but the stream is on ", stream.device());
  }
  const std::size_t bytes = checked_bytes("PoolPtr", count, element_size);
  auto allocation = std::make_shared<PoolAllocation>(pool, stream, bytes);
  std::byte* data = allocation->data();
  return {data, bytes, pool.device(), MemoryKind::device, std::move(allocation)};
}

const MemoryPool& pool_of(const Region& region) { return pooled(region).pool(); }

const Stream& stream_of(const Region& region) { return pooled(region).stream(); }

}  // namespace detail
}  // namespace tenure
