#include "arena_pool.hpp"

#include <algorithm>
#include <utility>

#include <tenure/internal/restrictions.hpp>
#include <tenure/internal/round_up.hpp>

namespace tenure::detail {

ArenaPool::ArenaPool(const char* operation, Device device, MemoryKind kind,
                     const PoolOptions& options)
    : PoolState(operation, device, kind, options),
      initial_bytes_(checked_bytes(operation, options.initial_bytes, 1)),
      granule_(std::min(alignment(), kDefaultAlignment)),
      backing_(device, kind, options.virtual_memory, options.limit_bytes / granule_ * granule_) {
  const std::size_t bytes = std::min(round_up(initial_bytes_, granule_), backing_.limit_bytes());
  if (bytes == 0) return;
  BlockList blocks = backing_.add_pages(bytes);
  if (!blocks) blocks = backing_.add_slab(bytes);
  if (!blocks) fail_out_of_memory(operation, initial_bytes_);
  idle_.add(std::move(blocks));
}

AllocationPtr ArenaPool::allocate(std::size_t bytes, std::size_t alignment, const StreamPtr& stream,
                                  CallSite /*site*/) {
  const std::size_t block_bytes = (bytes + granule_ - 1) & -granule_;
  const BlockRequest request{stream, bytes, alignment, block_bytes,
                             block_bytes + alignment - granule_};
  Arena* arena = arenas_.likely_arena(id_of(stream));
  if (arena == nullptr) return allocate_slowly(request);
  Arena::Grant grant = arena->try_allocate(request);
  if (!grant) return allocate_slowly(request);
  if (grant.passes_allowance) {
    const std::scoped_lock lock(mutex_);
    arenas_.report_rise(*arena);
  }
  return std::move(grant.allocation);
}

[[gnu::noinline]] AllocationPtr ArenaPool::allocate_slowly(const BlockRequest& request) {
  constexpr std::size_t kFewArenas = 8;
  if (is_reclaiming_ && may_block()) {
    const std::scoped_lock turn(reclaiming_);
  }
  Arena::Grant grant;
  {
    Lock lock(mutex_);
    if (arenas_.size() >= kFewArenas + (2 * arenas_after_retiring_)) retire_abandoned_arenas();
    Arena& arena = arenas_.arena_of(request.stream);
    for (const Effort effort : {Effort::usual, Effort::pressed}) {
      if (!grant) grant = refill(arena, request, effort, lock);
    }
    if (!grant) grant = wait_for_memory(arena, request, lock);
    if (grant) arenas_.report_rise(arena);
  }
  if (!grant) fail_out_of_memory(operation(), request.bytes);
  return std::move(grant.allocation);
}

std::size_t ArenaPool::bound_with(std::size_t bytes) noexcept {
  constexpr std::size_t kSpareBytes = std::size_t{48} << 20;
  const std::size_t bound = with_headroom(arenas_.peak_with(bytes)) + kSpareBytes;
  return std::min(std::max(bound, initial_bytes_), backing_.limit_bytes());
}

bool ArenaPool::is_hopeless(std::size_t bytes) {
  const std::size_t not_live = backing_.bytes() - arenas_.stats().live_bytes;
  return bytes > not_live && !backing_.has_room_for(bytes - not_live);
}

// Without events, a borrowed stream's free blocks serve others only after a wait for the whole
// device. So all the arenas that lack them may together hold no more than the bound.
void ArenaPool::consider_skipping_events(Arena& arena) noexcept {
  const Lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  std::size_t held_bytes = 0;
  for (Arena& other : arenas_) {
    if (!other.stream()->is_borrowed()) continue;
    const Arena::Usage usage = other.usage();
    if (&other == &arena || other.skips_events() || other.stream()->lacks_event_for(usage.epoch)) {
      held_bytes += usage.held_bytes;
    }
  }
  arena.set_skips_events(held_bytes <= std::min(bound_with(0), backing_.limit_bytes() / 4));
}

PoolStats ArenaPool::stats() {
  const std::scoped_lock lock(mutex_);
  PoolStats stats = arenas_.stats();
  stats.reserved_bytes = backing_.bytes();
  stats.peak_reserved_bytes = backing_.peak_bytes();
  return stats;
}

void ArenaPool::last_handle_dropped() noexcept {
  const std::scoped_lock lock(mutex_);
  arenas_.let_go_of_pool();
}

}  // namespace tenure::detail
