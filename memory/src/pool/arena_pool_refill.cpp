// How a pool finds memory for an arena without waiting for other streams.
#include <algorithm>
#include <utility>

#include <tenure/internal/restrictions.hpp>

#include "arena_pool.hpp"

namespace tenure::detail {
namespace {

/// How many blocks, and how many arenas, one step looks at while memory is not short.
constexpr std::size_t kMostVisits = 256;
/// Pending blocks may add up to an arena's peak and this much more.
constexpr std::size_t kBacklogBytes = std::size_t{256} << 20;

std::size_t excess_of(std::size_t bytes, std::size_t bound) noexcept {
  return bytes - std::min(bytes, bound);
}

}  // namespace

Selection ArenaPool::Refill::selection() const noexcept {
  const std::size_t least = std::min(kLeastSharedBytes, request.search_bytes);
  if (effort == Effort::thorough) return {.least_bytes = least, .takes_ends = true};
  return {effort == Effort::usual ? kLeastSharedBytes : least, kMostVisits};
}

std::size_t ArenaPool::Refill::most_pending() const noexcept {
  constexpr std::size_t kBytesPerVisit = 4096;
  return effort == Effort::thorough ? SIZE_MAX : kMostVisits + (wanted_bytes / kBytesPerVisit);
}

Arena::Grant ArenaPool::refill(Arena& arena, const BlockRequest& request, Effort effort,
                               Lock& lock) {
  Refill refill{arena, request, effort, lock, {}, arena.refill_bytes(request)};
  if (effort == Effort::thorough) refill.request.most_steps = SIZE_MAX;
  arena.collect_pending(refill.poll, refill.most_pending());
  if (Arena::Grant grant = arena.try_allocate(refill.request)) return grant;

  if (arena.skips_events()) arena.stream()->record();
  arena.set_skips_events(false);
  if (effort == Effort::usual) {
    refill.room_bytes = excess_of(bound_with(request.bytes), backing_.bytes());
  }
  for (const auto step :
       {&ArenaPool::take_free, &ArenaPool::take_from_others, &ArenaPool::take_merged}) {
    if (Arena::Grant grant = (this->*step)(refill)) return grant;
  }
  if (request.is_large() && is_hopeless(request.bytes)) return {};
  if (Arena::Grant grant = take_backlog(refill)) return grant;
  return take_new(refill);
}

Arena::Grant ArenaPool::take_free(Refill& refill) {
  const auto cut = [&](BlockHeap& heap) {
    return heap.cut(refill.request.search_bytes, refill.wanted_bytes, refill.request.most_steps);
  };
  BlockList blocks = cut(idle_);
  // A small block would hold a whole large slab in place.
  const bool may_split = backing_.maps_pages() || !refill.is_within_bound();
  if (!blocks && !refill.request.is_large() && may_split)
    blocks = refill.arena.with_large_heap(cut);
  return refill.arena.try_allocate(refill.request, std::move(blocks));
}

Arena::Grant ArenaPool::take_from_others(Refill& refill) {
  // Streams that take turns would otherwise pass one small block round for ever.
  constexpr std::size_t kMostSteals = 64;
  const bool may_grow = refill.is_within_bound();
  const bool is_small = refill.wanted_bytes <= 4 * kLargePage;
  if (may_grow && is_small && refill.arena.steals() >= kMostSteals) return {};

  Selection selection = refill.selection();
  selection.enough_bytes = refill.request.search_bytes;
  std::size_t visits = 0;
  for (Arena& other : arenas_) {
    if (&other == &refill.arena) continue;
    if (may_grow && ++visits > kMostVisits) break;
    other.collect_pending(refill.poll, refill.most_pending());
    if (!other.has_free_block(selection.takes_ends ? 0 : selection.least_bytes)) continue;
    // An arena that is mostly in use will soon want its holes again.
    const Arena::Usage usage = other.usage();
    if (may_grow && usage.free_bytes < usage.live_bytes) continue;

    make_idle(other, selection, refill.poll);
    if (other.stream()->lacks_event_for(usage.epoch)) other.set_skips_events(false);
    if (Arena::Grant grant = take_free(refill)) {
      ++refill.arena.steals();
      return grant;
    }
  }
  return {};
}

Arena::Grant ArenaPool::take_merged(Refill& refill) {
  Selection selection = refill.selection();
  if (refill.request.is_large() || refill.effort != Effort::usual) {
    Withdrawal idle(refill.arena);
    idle_.detach_free(selection, idle.blocks);
  }
  // Within the bound, a heap that is in use keeps its room, not to scatter its next blocks.
  if (refill.is_within_bound() || (refill.effort == Effort::usual && !backing_.maps_pages())) {
    selection = {.most_blocks = kMostVisits, .takes_only_whole_runs = true};
  }
  refill.arena.merge_heaps(selection);
  return take_free(refill);
}

Arena::Grant ArenaPool::take_backlog(Refill& refill) {
  Arena& arena = refill.arena;
  const std::size_t kept_bytes =
      kBacklogBytes + excess_of(arena.usage().peak_bytes, refill.wanted_bytes);
  if (arena.pending_bytes() <= kept_bytes) return {};
  if (arena.stream()) {
    if (arena.stream()->capturing()) return {};
    arena.follow_pending(kept_bytes);
  } else if (may_block()) {
    // The host writes pinned memory, so it is the host that has to wait.
    WaitList waits;
    arena.append_pending_waits(waits, kept_bytes);
    while_unlocked(refill.lock, [&] { waits.wait_for_all(); });
    arena.collect_pending(refill.poll, refill.most_pending());
  }
  return take_merged(refill);
}

Arena::Grant ArenaPool::take_new(Refill& refill) {
  const BlockRequest& request = refill.request;
  if (request.is_large()) {
    if (Arena::Grant grant = take_new_pages(refill)) return grant;
  }
  if (refill.effort == Effort::thorough) {
    release_own_chunks(refill, SIZE_MAX);
  } else if (!backing_.maps_pages() && request.is_large()) {
    release_own_chunks(refill, excess_of(request.search_bytes, refill.room_bytes));
  }

  BlockList blocks = backing_.add_pages(refill.wanted_bytes);
  if (!blocks && !request.is_large()) blocks = backing_.add_pages(request.search_bytes);
  if (!blocks) blocks = backing_.add_slab(request.search_bytes);
  if (request.is_large()) return refill.arena.try_allocate(request, std::move(blocks));
  idle_.add(std::move(blocks));
  return take_free(refill);
}

Arena::Grant ArenaPool::take_new_pages(Refill& refill) {
  Arena& arena = refill.arena;
  const BlockRequest& request = refill.request;
  // Busy streams can keep the pool over its bound. Each arena then has a bound of its own, so that
  // steady work settles and stops moving chunks.
  if (refill.effort == Effort::usual) {
    const Arena::Usage usage = arena.usage();
    const std::size_t peak = std::max(usage.peak_bytes, usage.live_bytes + request.bytes);
    const std::size_t own_room =
        excess_of(with_headroom(peak), usage.held_bytes - arena.pending_bytes());
    refill.room_bytes =
        std::max(refill.room_bytes, std::min(own_room, backing_.limit_bytes() - backing_.bytes()));
  }

  // Another thread may take the tail that the pages were to lengthen; then this goes round again.
  for (bool has_grown = backing_.maps_pages(); has_grown;) {
    const std::byte* frontier = backing_.frontier();
    const std::size_t tail_bytes = arena.with_large_heap([&](const BlockHeap& heap) {
      const Block* tail = heap.below(frontier);
      const bool is_tail = tail != nullptr && tail->is_free && tail->end() == frontier;
      return is_tail && tail->bytes < request.search_bytes ? tail->bytes : 0;
    });
    const std::span pages = backing_.find_pages(request.search_bytes, tail_bytes);
    if (pages.empty() && wait_for_addresses(refill)) continue;
    if (pages.empty()) break;

    Withdrawal chunks(arena);
    if (const std::size_t excess = excess_of(pages.size(), refill.room_bytes); excess > 0) {
      // Work that is being captured runs later, so it cannot follow the work on a busy chunk.
      const Epoch finished = refill.poll.finished(*arena.stream());
      const Epoch latest = arena.stream()->capturing() ? finished : UINT64_MAX;
      const auto may_move = [&](const Block& free) {
        return free.slab == nullptr && free.epoch <= latest &&
               (tail_bytes == 0 || free.end() != pages.data());
      };
      arena.with_large_heap(
          [&](BlockHeap& heap) { backing_.detach_chunks(heap, excess, may_move, chunks.blocks); });
    }
    Withdrawal made(arena);
    has_grown = backing_.fill_pages(pages, chunks.blocks, arena.stream(), made.blocks);
    arena.with_large_heap([&](BlockHeap& heap) { heap.set_frontier(backing_.frontier()); });
    if (Arena::Grant grant = arena.try_allocate(request, std::move(made.blocks))) return grant;
  }
  return {};
}

bool ArenaPool::wait_for_addresses(Refill& refill) {
  if (refill.is_within_bound() || !may_block()) return false;
  WaitList waits;
  backing_.append_waits(waits, refill.arena.stream().get());
  if (waits.empty()) return false;
  while_unlocked(refill.lock, [&] { waits.wait_for_any(); });
  return true;
}

void ArenaPool::release_own_chunks(Refill& refill, std::size_t bytes) {
  if (!may_block()) return;
  const auto withdraw = [&](Epoch latest) {
    Withdrawal chunks(refill.arena);
    const auto is_done = [latest](const Block& free) { return free.epoch <= latest; };
    refill.arena.with_large_heap(
        [&](BlockHeap& heap) { backing_.detach_chunks(heap, bytes, is_done, chunks.blocks); });
    return chunks;
  };
  // The chunks are back in the arena during the wait, where threads that are short can see them.
  Epoch epoch = 0;
  withdraw(UINT64_MAX).blocks.for_each([&](const Block& chunk) {
    epoch = std::max(epoch, chunk.epoch);
  });
  if (const StreamPtr& stream = refill.arena.stream(); epoch > 0) {
    if (stream->lacks_event_for(epoch)) stream->record();
    while_unlocked(refill.lock, [&] { stream->wait_until(epoch); });
  }

  Backing::Slabs slabs;
  Withdrawal chunks = withdraw(epoch);
  backing_.release(chunks.blocks, slabs);
  if (!slabs.empty()) while_unlocked(refill.lock, [&] { slabs.clear(); });
}

void ArenaPool::make_idle(Arena& arena, Selection selection, StreamPoll& poll) {
  if (const StreamPtr& stream = arena.stream()) {
    std::ignore = poll.has_finished(*stream, arena.usage().epoch);
    selection.latest_epoch = stream->timeline().finished();
  }
  BlockList blocks;
  arena.detach_free(selection, blocks);
  make_idle(std::move(blocks));
}

void ArenaPool::make_idle(BlockList blocks) noexcept {
  blocks.for_each([](Block& block) { block.epoch = 0; });
  idle_.add(std::move(blocks));
}

}  // namespace tenure::detail
