#include "arena_pool.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <gsl/util>

#include "memory/src/backend/restrictions.hpp"
#include "memory/src/round_up.hpp"

namespace tenure::detail {
namespace {

/// Of looking for memory before giving up, if other threads never come to rest.
constexpr int kMostRounds = 16;

std::atomic<std::uint64_t> pools_made = 0;

/// An arena lasts while its pool and its stream both have handles, and ids are never reused. So a
/// caller who holds both may trust a matching entry.
struct RecentArena {
  std::uint64_t pool_id;
  std::uint64_t stream_id;
  Arena* arena;
};

RecentArena& recent_arena(std::uint64_t pool_id, std::uint64_t stream_id) noexcept {
  thread_local constinit std::array<RecentArena, 16> recent{};
  return recent[((5 * pool_id) + stream_id) % recent.size()];
}

bool is_idle(const Arena& arena) { return !arena.stream() || arena.stream()->idle(); }

/// Whether nobody is left to allocate on the arena's stream.
bool is_abandoned(const Arena& arena) noexcept {
  const StreamPtr& stream = arena.stream();
  return stream && (stream->is_borrowed() ? stream.use_count() == 1 : stream->is_closed());
}

/// An arena's free blocks, which return to it unless they are taken.
struct Withdrawal {
  explicit Withdrawal(std::shared_ptr<Arena> from) noexcept
      : arena(std::move(from)), blocks(arena->detach_free()) {}
  Withdrawal(Withdrawal&&) noexcept = default;
  ~Withdrawal() {
    if (blocks) arena->add(std::move(blocks));
  }

  std::shared_ptr<Arena> arena;
  BlockList blocks;
};

}  // namespace

ArenaPool::ArenaPool(const char* operation, Device device, MemoryKind kind,
                     const PoolOptions& options)
    : PoolState(device, kind, options.limit_bytes),
      id_(++pools_made),
      backing_(device, kind, options) {
  const std::size_t bytes = checked_bytes(operation, options.initial_bytes, 1);
  const std::size_t whole_blocks = std::min(round_up(bytes, kAlignment), backing_.limit_bytes());
  if (whole_blocks == 0) return;
  BlockList blocks = backing_.grow(whole_blocks, {});
  if (!blocks) fail_out_of_memory(operation, bytes);
  backing_.put(std::move(blocks));
}

AllocationPtr ArenaPool::allocate(std::size_t bytes, const StreamPtr& stream, CallSite /*site*/) {
  const std::uint64_t stream_id = id_of(stream);
  const RecentArena& recent = recent_arena(id_, stream_id);
  if (recent.pool_id != id_ || recent.stream_id != stream_id)
    return finish_allocating({}, bytes, stream);
  Arena::Grant grant = recent.arena->try_allocate(bytes, stream);
  if (grant.allocation && !grant.needs_upkeep) return std::move(grant.allocation);
  return finish_allocating(std::move(grant), bytes, stream);
}

[[gnu::noinline]] AllocationPtr ArenaPool::finish_allocating(Arena::Grant grant, std::size_t bytes,
                                                             const StreamPtr& stream) {
  const ArenaPtr arena = arena_of(stream);
  // A borrowed stream can gain a handle after losing its last, so its arena may come and go.
  if (!stream || !stream->is_borrowed())
    recent_arena(id_, id_of(stream)) = {id_, id_of(stream), arena.get()};

  if (!grant.allocation) grant = arena->try_allocate(bytes, stream);
  if (!grant.allocation) grant = allocate_slowly(*arena, bytes, stream);
  if (grant.needs_upkeep) {
    std::ignore = stats();  // Notes the peak.
    const std::scoped_lock lock(mutex_);
    if (arena->has_many_parked()) arena->collect_parked();
  }
  return std::move(grant.allocation);
}

Arena::Grant ArenaPool::allocate_slowly(Arena& arena, std::size_t bytes, const StreamPtr& stream) {
  if (Arena::Grant grant = refill(arena, bytes, stream, may_block()); grant.allocation)
    return grant;
  if (!may_block()) fail_out_of_memory(operation(), bytes);

  run_deferred(Waiting::yes);
  ++starving_;
  const auto fed = gsl::finally([this] { --starving_; });
  const std::scoped_lock alone(reclaiming_);
  // The first round only merges. Later ones make room, for as long as other threads change things.
  for (int round = 0; round < kMostRounds; ++round) {
    const PoolStats before = stats();
    reclaim();
    if (round > 0) shrink();
    if (Arena::Grant grant = refill(arena, bytes, stream, false); grant.allocation) return grant;
    const PoolStats after = stats();
    if (round > 0 && after.allocations == before.allocations &&
        after.live_bytes == before.live_bytes)
      break;
  }
  fail_out_of_memory(operation(), bytes);
}

ArenaPool::ArenaPtr ArenaPool::arena_of(const StreamPtr& stream) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = arenas_.find(id_of(stream)); known != arenas_.end()) return known->second;
  return arenas_.emplace(id_of(stream), std::make_shared<Arena>(*this, stream)).first->second;
}

Arena::Grant ArenaPool::refill(Arena& arena, std::size_t bytes, const StreamPtr& stream,
                               bool yields) {
  const std::size_t padded = round_up(bytes, kAlignment);
  const std::scoped_lock lock(mutex_);
  if (yields && starving_ > 0) return {};
  arena.collect_parked();
  if (Arena::Grant grant = arena.try_allocate(bytes, stream); grant.allocation) return grant;

  BlockList refill_blocks = backing_.take(padded);
  if (!refill_blocks) {
    collect_from_idle_streams(&arena);
    refill_blocks = backing_.take(padded);
  }

  // Another thread may take the tail that new pages were to lengthen; then this goes round again.
  for (bool has_grown = true; has_grown;) {
    if (!refill_blocks) refill_blocks = backing_.take_last();
    Arena::Grant grant = arena.try_allocate(bytes, stream, std::exchange(refill_blocks, {}));
    if (grant.allocation) return grant;
    const std::span tail = arena.free_tail();
    if (tail.size() >= padded) continue;
    refill_blocks = backing_.grow(padded, tail);
    has_grown = static_cast<bool>(refill_blocks);
  }
  return {};
}

void ArenaPool::collect_from_idle_streams(const Arena* except) {
  for (auto entry = arenas_.begin(); entry != arenas_.end();) {
    Arena& arena = *entry->second;
    const bool abandoned = is_abandoned(arena);
    if (&arena != except) {
      arena.collect_parked();
      // A stream keeps a little, or idle streams would pass one small block round for ever.
      if (arena.free_bytes() > (abandoned ? 0 : Backing::kUnit) && is_idle(arena)) {
        Withdrawal free(entry->second);
        // Asked again, for the work on blocks that were dropped meanwhile.
        if (is_idle(arena)) backing_.put(std::move(free.blocks));
      }
    }
    if (abandoned && entry->second.use_count() == 1 && arena.is_empty()) {
      retired_allocations_ += arena.counts().allocations;
      entry = arenas_.erase(entry);
    } else {
      ++entry;
    }
  }
}

void ArenaPool::reclaim() {
  std::vector<EventPtr> events;
  std::unique_lock lock(mutex_);
  const auto wait_for_markers = [&] {
    lock.unlock();
    std::ranges::for_each(std::exchange(events, {}), wait_for_event);
    lock.lock();
  };
  for (const auto& [id, arena] : arenas_) arena->append_parked_markers(events);
  wait_for_markers();

  std::vector<Withdrawal> withdrawals;
  withdrawals.reserve(arenas_.size());
  for (const auto& [id, arena] : arenas_) {
    arena->collect_parked();
    const bool has_blocks = static_cast<bool>(withdrawals.emplace_back(arena).blocks);
    if (has_blocks && arena->stream()) events.push_back(arena->stream()->record());
  }
  wait_for_markers();
  for (Withdrawal& free : withdrawals) backing_.put(std::move(free.blocks));
  withdrawals.clear();
  collect_from_idle_streams(nullptr);
}

void ArenaPool::shrink() {
  std::vector<std::shared_ptr<void>> slabs;  // Before the lock, to be dropped after it.
  const std::scoped_lock lock(mutex_);
  backing_.shrink(slabs);
  for (const auto& [id, arena] : arenas_) arena->drop_spares();
}

void ArenaPool::trim() {
  const std::scoped_lock alone(reclaiming_);
  reclaim();
  shrink();
}

bool ArenaPool::is_ready() {
  std::vector<EventPtr> events;
  for (const auto& [id, arena] : arenas_) {
    if (!is_idle(*arena)) return false;
    arena->append_parked_markers(events);
  }
  return std::ranges::all_of(events, &BackendEvent::ready);
}

// The peak is exact with no shared counter: the arenas' allowances never add up to more than it, so
// a new one can only follow an allocation that passes its allowance and comes here.
PoolStats ArenaPool::stats() {
  const std::scoped_lock lock(mutex_);
  PoolStats stats{.reserved_bytes = backing_.bytes(),
                  .peak_reserved_bytes = backing_.peak_bytes(),
                  .allocations = retired_allocations_};
  std::size_t allowed = 0;
  for (const auto& [id, arena] : arenas_) {
    arena->lock();
    Arena::Counts& counts = arena->counts();
    counts.allowance = std::max(counts.allowance, counts.live_bytes);
    allowed += counts.allowance;
    stats.live_bytes += counts.live_bytes;
    stats.allocations += counts.allocations;
  }
  stats.peak_bytes = peak_bytes_ = std::max(peak_bytes_, stats.live_bytes);
  for (const auto& [id, arena] : arenas_) {
    Arena::Counts& counts = arena->counts();
    // No more is cut than must be, so that steady work settles and stops coming here.
    const std::size_t excess = allowed - std::min(allowed, peak_bytes_);
    const std::size_t cut = std::min(excess, counts.allowance - counts.live_bytes);
    counts.allowance -= cut;
    allowed -= cut;
    arena->unlock();
  }
  return stats;
}

void ArenaPool::last_handle_dropped() noexcept {
  const std::scoped_lock lock(mutex_);
  for (const auto& [id, arena] : arenas_) arena->let_go_of_pool();
}

}  // namespace tenure::detail
