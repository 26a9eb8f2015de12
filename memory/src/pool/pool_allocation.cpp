#include "pool_allocation.hpp"

#include <algorithm>

#include "arena_pool.hpp"

namespace tenure::detail {

PoolAllocation::PoolAllocation(Arena& owner) noexcept
    : Allocation(owner.pool_.pager() != nullptr), arena(owner) {}

Allocation::Origin PoolAllocation::origin() const { return {&arena.pool_, arena.stream_keeper_}; }

bool PoolAllocation::may_skip_event() noexcept { return arena.may_skip_event(); }

bool PoolAllocation::is_reachable_from(Device gpu) const noexcept {
  return gpu.is_cuda() && std::ranges::count(arena.pool_.peers(), gpu.index()) > 0;
}

void PoolAllocation::enter_pages(std::size_t asked_alignment) {
  set_alignment(asked_alignment);
  arena.pool_.pager()->table().add_block(span());
  has_entered_pages_ = true;
}

void PoolAllocation::leave_pages() noexcept {
  if (!std::exchange(has_entered_pages_, false)) return;
  PageTable& table = arena.pool_.pager()->table();
  if (is_pinned_for_life_.exchange(false)) {
    // No lease has told the pages of this work. Without the memory to do so, they stay pinned.
    ignoring_errors([&] {
      table.add_work(span(), *arena.stream(), last_home_epoch());
      for_each_foreign_use(
          [&](const StreamPtr& stream, Epoch epoch) { table.add_work(span(), *stream, epoch); });
      table.unpin(span(), nullptr, 0);
    });
  }
  table.drop_block(span());
}

void PoolAllocation::pin(const char* operation, StreamState* stream, Access access) {
  arena.pool_.pin_pages(operation, span(), stream, access);
}

void PoolAllocation::unpin(StreamState* stream, Epoch epoch) noexcept {
  arena.pool_.pager()->table().unpin(span(), stream, epoch);
}

void PoolAllocation::pin_for_life(const char* operation) {
  if (is_pinned_for_life_) return;
  pin(operation, nullptr, Access::write);
  if (is_pinned_for_life_.exchange(true)) unpin(nullptr, 0);
}

}  // namespace tenure::detail
