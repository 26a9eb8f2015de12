#include "arena_set.hpp"

#include <algorithm>
#include <utility>

#include <gsl/util>

#include "arena_pool.hpp"

namespace tenure::detail {

Arena& ArenaSet::arena_of(const StreamPtr& stream) {
  const std::uint64_t id = id_of(stream);
  if (const auto known = by_stream_.find(id); known != by_stream_.end()) {
    bound_.splice(bound_.begin(), bound_, known->second);
  } else {
    if (retired_.empty()) retired_.emplace_front(pool_);
    if (stream) stream->add_keeper({pool_.shared_from_this(), &retired_.front()});
    by_stream_.emplace(id, retired_.begin());
    bound_.splice(bound_.begin(), retired_, retired_.begin());
    bound_.front().bind(stream);
  }
  if (likely_arena(id) != &bound_.front()) likely_[id % likely_.size()] = &bound_.front();
  return bound_.front();
}

void ArenaSet::retire(Arena& arena) noexcept {
  const auto entry = by_stream_.find(id_of(arena.stream()));
  if (!arena.unbind()) return;
  arena.drop_spares();
  retired_.splice(retired_.begin(), bound_, entry->second);
  by_stream_.erase(entry);
}

void ArenaSet::report_slack(Arena& arena) noexcept {
  Arena*& next = arena.counts().next_with_slack;
  for (next = with_slack_; !with_slack_.compare_exchange_weak(next, &arena);) {
  }
}

void ArenaSet::report_rise(Arena& arena) noexcept {
  {
    const std::scoped_lock lock(arena);
    Arena::Counts& counts = arena.counts();
    const std::size_t rise = counts.live_bytes - std::min(counts.live_bytes, counts.allowance);
    counts.allowance += rise;
    counts.peak_bytes = std::max(counts.peak_bytes, counts.live_bytes);
    allowed_bytes_ += rise;
  }
  peak_bytes_ = peak_with(0);
}

// Once no arena has slack, the allowances add up to bytes that are all live. An arena that has none
// stays locked meanwhile: busy threads would otherwise report new slack as fast as it is cut, and
// the peak would never rise to let them all run freely.
std::size_t ArenaSet::peak_with(std::size_t bytes) noexcept {
  Arena* locked = nullptr;
  const auto unlock_all = gsl::finally([&locked] {
    while (locked != nullptr) std::exchange(locked, locked->counts().next_with_slack)->unlock();
  });
  while (allowed_bytes_ + bytes > peak_bytes_) {
    Arena* arena = with_slack_;
    if (arena == nullptr) return allowed_bytes_ + bytes;
    std::unique_lock lock(*arena);
    Arena::Counts& counts = arena->counts();
    // No more is cut than must be, so that steady work settles and stops coming here.
    const std::size_t slack = counts.allowance - std::min(counts.allowance, counts.live_bytes);
    const std::size_t cut = std::min(slack, allowed_bytes_ + bytes - peak_bytes_);
    counts.allowance -= cut;
    allowed_bytes_ -= cut;
    if (Arena* top = arena;
        cut == slack && with_slack_.compare_exchange_strong(top, counts.next_with_slack)) {
      counts.has_reported_slack = false;
      counts.next_with_slack = std::exchange(locked, lock.release());
    }
  }
  return peak_bytes_;
}

PoolStats ArenaSet::stats() noexcept {
  PoolStats stats;
  for (Arena& arena : bound_) {
    arena.lock();
    stats.live_bytes += arena.counts().live_bytes;
    stats.allocations += arena.counts().allocations;
  }
  for (Arena& arena : bound_) arena.unlock();
  for (Arena& arena : retired_) stats.allocations += arena.counts().allocations;
  stats.peak_bytes = peak_bytes_ = std::max(peak_bytes_, stats.live_bytes);
  return stats;
}

void ArenaSet::reset_peak() noexcept {
  allowed_bytes_ = 0;
  for (Arena& arena : retired_) arena.counts().allowance = 0;
  for (Arena& arena : bound_) {
    arena.lock();
    allowed_bytes_ += arena.counts().allowance = arena.counts().live_bytes;
  }
  for (Arena& arena : bound_) arena.unlock();
  peak_bytes_ = allowed_bytes_;
}

void ArenaSet::let_go_of_pool() noexcept {
  for (std::list<Arena>* arenas : {&bound_, &retired_}) {
    for (Arena& arena : *arenas) arena.let_go_of_pool();
  }
}

}  // namespace tenure::detail
