#pragma once

#include <memory>
#include <span>
#include <vector>

#include "block_heap.hpp"
#include "memory/src/spin_lock.hpp"
#include "pool_state.hpp"

namespace tenure::detail {

/// 0 for pinned memory, which has no stream.
inline std::uint64_t id_of(const StreamPtr& stream) noexcept { return stream ? stream->id() : 0; }

/// The part of a pool that one stream holds, with a lock of its own.
///
/// Only that stream's queued work may still touch an arena's free blocks, so it reuses them at
/// once, with no driver call. A dropped block that other streams used is *parked* until they are
/// done, so that no stream is ever made to wait for another's stale work. Pinned memory has one
/// arena, with no stream. The driver is never called under the lock.
class alignas(64) Arena {
 public:
  struct Counts {
    std::size_t live_bytes = 0;
    std::size_t allocations = 0;
    /// How far `live_bytes` may rise without making a new peak of the pool's.
    std::size_t allowance = 0;
  };
  struct Grant {
    AllocationPtr allocation;  ///< Null if no block was large enough.
    /// The allowance is passed, or so many blocks are parked that their events should be freed.
    bool needs_upkeep = false;
  };

  Arena(PoolState& pool, const StreamPtr& stream);
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  /// Blocks until no work touches the arena's memory.
  ~Arena();

  [[nodiscard]] const StreamPtr& stream() const noexcept { return stream_; }

  /// `handle` is a handle of the arena's stream.
  Grant try_allocate(std::size_t bytes, const StreamPtr& handle);
  /// Adds `refill_blocks` first, so that no other thread comes between.
  Grant try_allocate(std::size_t bytes, const StreamPtr& handle, BlockList refill_blocks);

  void add(BlockList blocks) noexcept;
  [[nodiscard]] BlockList detach_free() noexcept;
  [[nodiscard]] std::size_t free_bytes() noexcept;
  /// The free block at the highest address, which new pages might lengthen.
  [[nodiscard]] std::span<std::byte> free_tail() noexcept;

  [[nodiscard]] bool has_many_parked() noexcept;
  // One thread at a time may call these two.
  /// Frees the parked blocks whose work has finished.
  void collect_parked();
  void append_parked_markers(std::vector<EventPtr>& events);

  /// Frees the records that are kept for later blocks.
  void drop_spares() noexcept;

  /// Whether it has no block at all.
  [[nodiscard]] bool is_empty() noexcept;
  /// Stops keeping the pool alive, unless a block is live. The caller holds another reference.
  void let_go_of_pool() noexcept;

  /// For the pool, which sums the counts of all arenas at one moment.
  void lock() noexcept { lock_.lock(); }
  void unlock() noexcept { lock_.unlock(); }
  [[nodiscard]] Counts& counts() noexcept { return counts_; }

 private:
  class PoolAllocation;
  static constexpr std::size_t kFewParked = 64;

  void drop(PoolAllocation& tenant) noexcept;

  // These need the lock.
  void recycle(PoolAllocation& tenant) noexcept;
  /// The heap, with the latest block in it.
  BlockHeap& heap() noexcept;
  Block* take_block(std::size_t bytes);
  Grant grant(std::size_t bytes, const StreamPtr& handle);

  SpinLock lock_;
  Counts counts_;
  std::size_t live_tenants_ = 0;
  /// The block dropped last. It is not merged yet, since a loop's next request is often the same.
  Block* latest_ = nullptr;
  PoolAllocation* spares_ = nullptr;
  PoolAllocation* parked_ = nullptr;
  std::size_t parked_count_ = 0;
  std::size_t parked_limit_ = kFewParked;
  /// What live blocks keep alive. The pool's is held on between them, while it has handles.
  std::shared_ptr<PoolState> pool_keeper_;
  StreamPtr stream_keeper_;
  PoolState& pool_;
  const StreamPtr stream_;
  BlockHeap heap_;
};

}  // namespace tenure::detail
