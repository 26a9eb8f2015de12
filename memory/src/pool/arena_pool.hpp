#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "arena.hpp"
#include "backing.hpp"

namespace tenure::detail {

/// The ordinary pool: an `Arena` for each stream, fed from one `Backing`.
///
/// A request that its arena cannot serve tries, in order: parked blocks that are done, the reserve,
/// the free blocks of idle streams, and growth. Only if all that fails does it wait for other
/// streams, and give memory back to the device to make room.
class ArenaPool final : public PoolState {
 public:
  ArenaPool(const char* operation, Device device, MemoryKind kind, const PoolOptions& options);

  AllocationPtr allocate(std::size_t bytes, const StreamPtr& stream, CallSite site) override;
  [[nodiscard]] PoolStats stats() override;
  void trim() override;
  /// Whether the destructor would find no queued work to wait for.
  [[nodiscard]] bool is_ready();

 private:
  using ArenaPtr = std::shared_ptr<Arena>;

  void last_handle_dropped() noexcept override;

  /// All but the usual case. `grant` is what the arena has given already, if anything.
  AllocationPtr finish_allocating(Arena::Grant grant, std::size_t bytes, const StreamPtr& stream);
  Arena::Grant allocate_slowly(Arena& arena, std::size_t bytes, const StreamPtr& stream);
  ArenaPtr arena_of(const StreamPtr& stream);
  Arena::Grant refill(Arena& arena, std::size_t bytes, const StreamPtr& stream, bool yields);
  void shrink();
  /// Waits for every dropped block, and moves them all to the reserve. Needs `reclaiming_`.
  void reclaim();

  /// Needs `mutex_`.
  void collect_from_idle_streams(const Arena* except);

  const std::uint64_t id_;
  std::mutex reclaiming_;
  /// Threads that have run out of memory. Others line up behind them, not to take what they free.
  std::atomic<int> starving_ = 0;
  /// Never held while waiting for a stream, and never taken by a drop.
  std::mutex mutex_;
  std::size_t peak_bytes_ = 0;
  std::size_t retired_allocations_ = 0;
  Backing backing_;
  /// By stream id. Last, so that their work ends before the memory is released.
  std::map<std::uint64_t, ArenaPtr> arenas_;
};

}  // namespace tenure::detail
