#include "arena.hpp"

#include <mutex>
#include <utility>

#include "memory/src/round_up.hpp"

namespace tenure::detail {

/// The allocation of a block. Tenants are recycled, so the usual path never calls malloc.
class Arena::PoolAllocation final : public Allocation {
 public:
  explicit PoolAllocation(Arena& owner) noexcept : arena(owner) {}

  using Allocation::append_markers;
  using Allocation::finish_all_work;
  using Allocation::forget_finished_uses;
  using Allocation::keep_uses_outside;
  using Allocation::start;

  [[nodiscard]] Origin origin() const override { return {&arena.pool_, arena.stream_keeper_}; }

  Arena& arena;
  Block* block = nullptr;  ///< Null for 0 bytes.
  std::size_t bytes = 0;
  PoolAllocation* next = nullptr;  ///< Among the spare or the parked.

 private:
  void last_reference_dropped() noexcept override { arena.drop(*this); }
};

Arena::Arena(PoolState& pool, const StreamPtr& stream)
    : pool_(pool), stream_(stream ? stream->shared_from_this() : nullptr) {}

Arena::~Arena() {
  for (PoolAllocation* tenant = parked_; tenant != nullptr; tenant = tenant->next)
    tenant->finish_all_work();
  if (stream_ && heap_.highest() != nullptr) stream_->finish();
  for (PoolAllocation* next : {spares_, parked_}) {
    while (next != nullptr) delete std::exchange(next, next->next);
  }
}

inline BlockHeap& Arena::heap() noexcept {
  if (latest_ != nullptr) heap_.give_back(std::exchange(latest_, nullptr));
  return heap_;
}

inline Block* Arena::take_block(std::size_t bytes) {
  if (latest_ != nullptr && latest_->bytes == bytes) return std::exchange(latest_, nullptr);
  Block* fit = heap().find(bytes);
  return fit != nullptr ? heap_.take(fit, 0, bytes) : nullptr;
}

[[gnu::always_inline]] inline Arena::Grant Arena::grant(std::size_t bytes,
                                                        const StreamPtr& handle) {
  if (spares_ == nullptr) spares_ = new PoolAllocation(*this);

  Block* block = nullptr;
  if (bytes > 0) {
    block = take_block(round_up(bytes, kAlignment));
    if (block == nullptr) return {};
    counts_.live_bytes += bytes;
    ++counts_.allocations;
  }
  if (live_tenants_++ == 0) {
    stream_keeper_ = handle;
    if (!pool_keeper_) pool_keeper_ = pool_.shared_from_this();
  }

  PoolAllocation& tenant = *std::exchange(spares_, spares_->next);
  tenant.block = block;
  tenant.bytes = bytes;
  tenant.start(block != nullptr ? block->data : nullptr, pool_.kind(), stream_.get());
  return {AllocationPtr(&tenant),
          counts_.live_bytes > counts_.allowance || parked_count_ > parked_limit_};
}

Arena::Grant Arena::try_allocate(std::size_t bytes, const StreamPtr& handle) {
  const std::scoped_lock lock(lock_);
  return grant(bytes, handle);
}

Arena::Grant Arena::try_allocate(std::size_t bytes, const StreamPtr& handle,
                                 BlockList refill_blocks) {
  const std::scoped_lock lock(lock_);
  if (refill_blocks) {
    // A small refill_blocks is not worth a long search for its neighbours.
    const std::size_t max_steps = 64 + (refill_blocks.front().bytes / kAlignment);
    heap_.add(std::move(refill_blocks), max_steps);
  }
  return grant(bytes, handle);
}

inline void Arena::recycle(PoolAllocation& tenant) noexcept {
  if (Block* older = std::exchange(latest_, tenant.block)) heap_.give_back(older);
  tenant.next = std::exchange(spares_, &tenant);
}

void Arena::drop(PoolAllocation& tenant) noexcept {
  const bool used_elsewhere = tenant.keep_uses_outside(id_of(stream_));
  // Dropped after the lock, since either may take this arena with it.
  std::shared_ptr<PoolState> pool;
  StreamPtr stream;

  const std::scoped_lock lock(lock_);
  counts_.live_bytes -= tenant.bytes;
  if (used_elsewhere) {
    tenant.next = std::exchange(parked_, &tenant);
    ++parked_count_;
  } else {
    recycle(tenant);
  }
  if (--live_tenants_ > 0) return;
  stream.swap(stream_keeper_);
  if (!pool_.has_handles()) pool.swap(pool_keeper_);
}

void Arena::add(BlockList blocks) noexcept {
  const std::scoped_lock lock(lock_);
  heap_.add(std::move(blocks));
}

BlockList Arena::detach_free() noexcept {
  const std::scoped_lock lock(lock_);
  return heap().detach_free();
}

std::size_t Arena::free_bytes() noexcept {
  const std::scoped_lock lock(lock_);
  return heap().free_bytes();
}

std::span<std::byte> Arena::free_tail() noexcept {
  const std::scoped_lock lock(lock_);
  const Block* last = heap().highest();
  if (last == nullptr || !last->is_free || last->slab != nullptr) return {};
  return {last->data, last->bytes};
}

bool Arena::has_many_parked() noexcept {
  const std::scoped_lock lock(lock_);
  return parked_count_ > parked_limit_;
}

// Other threads only ever put new tenants in front, so the rest of the list needs no lock.
void Arena::collect_parked() {
  std::unique_lock lock(lock_);
  PoolAllocation* next = parked_;
  lock.unlock();
  for (PoolAllocation** link = &parked_; next != nullptr;) {
    PoolAllocation& tenant = *std::exchange(next, next->next);
    if (!tenant.forget_finished_uses()) {
      link = &tenant.next;
      continue;
    }
    lock.lock();
    while (*link != &tenant) link = &(*link)->next;
    *link = next;
    --parked_count_;
    recycle(tenant);
    lock.unlock();
  }
  lock.lock();
  parked_limit_ = kFewParked + (2 * parked_count_);
}

void Arena::append_parked_markers(std::vector<EventPtr>& events) {
  std::unique_lock lock(lock_);
  const PoolAllocation* tenant = parked_;
  lock.unlock();
  for (; tenant != nullptr; tenant = tenant->next) tenant->append_markers(events);
}

void Arena::drop_spares() noexcept {
  std::unique_lock lock(lock_);
  heap_.drop_spares();
  PoolAllocation* next = std::exchange(spares_, nullptr);
  lock.unlock();
  while (next != nullptr) delete std::exchange(next, next->next);
}

bool Arena::is_empty() noexcept {
  const std::scoped_lock lock(lock_);
  return live_tenants_ == 0 && parked_ == nullptr && heap_.highest() == nullptr;
}

void Arena::let_go_of_pool() noexcept {
  const std::scoped_lock lock(lock_);
  if (live_tenants_ == 0) pool_keeper_.reset();
}

}  // namespace tenure::detail
