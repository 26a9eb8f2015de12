#include "backing.hpp"

#include <algorithm>
#include <utility>

#include <gsl/util>

#include <tenure/internal/restrictions.hpp>
#include <tenure/internal/round_up.hpp>

namespace tenure::detail {
namespace {

/// Each chunk costs driver calls, but one live block holds it in place. So a chunk is a small part
/// both of the growth that made it and of the pool.
constexpr std::size_t kChunksPerGrowth = 8;
constexpr std::size_t kChunksPerPool = 512;
constexpr std::size_t kMaxChunkBytes = std::size_t{32} << 20;

/// More than the memory, since moving and trimming leave gaps.
std::size_t address_bytes_for(std::size_t capacity, std::size_t limit) noexcept {
  constexpr std::size_t kLeast = std::size_t{4} << 30;
  return std::max(kLeast, std::min(4 * capacity, 16 * std::min(limit, capacity)));
}

}  // namespace

Backing::Backing(Setup setup)
    : setup_(std::move(setup)),
      wants_addresses_(setup_.virtual_memory && setup_.kind == MemoryKind::device &&
                       !setup_.source) {}

Backing::Backing(Device device, std::unique_ptr<AddressRange> addresses)
    : setup_{device, MemoryKind::device, true, addresses->addresses().size(), {}, nullptr},
      takes_memory_(false),
      range_(std::move(addresses)) {
  unmapped_.add({range_->addresses(), nullptr});
}

Backing::~Backing() {
  for (OldAddresses& old : old_addresses_) {
    old.stream->finish(old.epoch);
    unmap(std::move(old.chunks));
  }
  for (const auto& [data, chunk] : chunks_) {
    if (!chunk.slab && !is_asleep_) range_->unmap({data, chunk.bytes});
  }
}

void Backing::describe(PoolStats& stats) const noexcept {
  stats.reserved_bytes = resident_bytes();
  stats.peak_reserved_bytes = peak_bytes_;
  stats.host_bytes = host_bytes_;
}

bool Backing::has_room_for(std::size_t bytes) const {
  // A source may hold what the device lacks.
  return bytes <= limit_bytes() - bytes_ &&
         (!takes_memory_ || setup_.source || device_has_room_for(bytes));
}

// Mapping goes chunk by chunk, so it would fill the device before it failed.
bool Backing::device_has_room_for(std::size_t bytes) const {
  const Device place = place_of(setup_.device, setup_.kind);
  return bytes <= kLargePage || bytes <= backend_of(place).obtainable_memory(place);
}

std::size_t Backing::chunk_bytes_in(std::size_t pool_bytes) noexcept {
  return std::min(pool_bytes / kChunksPerPool, kMaxChunkBytes);
}

bool Backing::maps_pages() {
  if (wants_addresses_) {
    const Device device = setup_.device;
    const Backend& backend = backend_of(device);
    auto range = backend.reserve_addresses(
        device, address_bytes_for(backend.capacity(device), limit_bytes()), setup_.peers);
    if (range) unmapped_.add({range->addresses(), nullptr});
    range_ = std::move(range);
    wants_addresses_ = false;
  }
  return range_ != nullptr;
}

std::span<std::byte> Backing::find_pages(std::size_t bytes, std::size_t tail_bytes) {
  if (!maps_pages()) return {};
  unmap_old_addresses();
  // The last chunk that is moved in may reach past the pages.
  if (const Block* gap = tail_bytes > 0 ? unmapped_.below(frontier_ + 1) : nullptr) {
    const std::size_t size = round_up(bytes - tail_bytes, range_->page_bytes());
    if (gap->data == frontier_ && gap->bytes >= size + kMaxChunkBytes) return {gap->data, size};
  }
  if (bytes > unmapped_.free_bytes()) return {};
  const std::size_t size = round_up(bytes, range_->page_bytes());
  const Block* gap = unmapped_.find((2 * size) + kMaxChunkBytes);  // With room to be lengthened.
  if (gap == nullptr) gap = unmapped_.find(size + kMaxChunkBytes, SIZE_MAX);
  return gap != nullptr ? std::span(gap->data, size) : std::span<std::byte>();
}

BlockList Backing::take_addresses(std::span<std::byte> pages) {
  Block* gap = unmapped_.below(pages.data() + 1);
  BlockList taken;
  unmapped_.detach(unmapped_.take(gap, pages.data() - gap->data, pages.size()), taken);
  taken.front().epoch = 0;
  return taken;
}

bool Backing::fill_pages(std::span<std::byte> pages, BlockList& chunks, const StreamPtr& stream,
                         BlockList& made) {
  std::size_t missing = pages.size();
  chunks.for_each([&](const Block& chunk) { missing -= std::min(missing, chunk.bytes); });
  if (!has_room_for(missing)) return false;
  return (!chunks || move_chunks(pages, chunks, stream, made)) &&
         (pages.empty() || map_new_chunks(pages, made));
}

bool Backing::move_chunks(std::span<std::byte>& pages, BlockList& chunks, const StreamPtr& stream,
                          BlockList& made) {
  OldAddresses& old = old_addresses_.emplace_back(stream);
  while (chunks) {
    const Block& from = chunks.front();
    const bool is_busy = from.epoch > stream->timeline().finished();
    BlockList to = take_addresses({pages.data(), from.bytes});
    const auto undo = gsl::finally([&] { unmapped_.add(std::move(to)); });
    if (!range_->remap(from.span(), pages.data())) return false;

    auto entry = chunks_.extract(from.data);
    entry.key() = pages.data();
    chunks_.insert(std::move(entry));
    to.front().epoch = from.epoch;
    frontier_ = to.front().end();
    pages = {frontier_, pages.size() - std::min(pages.size(), from.bytes)};
    made.push(to.pop());
    if (is_busy) {
      range_->discard(from.span(), stream->backend());
      old.epoch = stream->timeline().current();
    }
    old.chunks.push(chunks.pop());
  }
  if (stream->lacks_event_for(old.epoch)) stream->record();
  unmap_old_addresses();
  return true;
}

bool Backing::map_new_chunks(std::span<std::byte> pages, BlockList& made) {
  const std::size_t chunk_bytes =
      round_up(std::min(pages.size() / kChunksPerGrowth, chunk_bytes_in(bytes_ + pages.size())),
               range_->page_bytes());
  BlockList addresses = take_addresses(pages);
  Chunks mapped;
  const auto undo = gsl::finally([&] {
    for (const auto& [data, chunk] : mapped) range_->unmap({data, chunk.bytes});
    unmapped_.add(std::move(addresses));
  });
  for (std::span rest = pages; !rest.empty();) {
    const std::span chunk = rest.first(std::min(chunk_bytes, rest.size()));
    Chunks entry{{chunk.data(), {chunk.size(), nullptr}}};  // Made first, as that may throw.
    if (!range_->map(chunk)) return false;
    mapped.merge(entry);
    rest = rest.subspan(chunk.size());
  }
  chunks_.merge(mapped);
  bytes_ += pages.size();
  peak_bytes_ = std::max(peak_bytes_, bytes_);
  smallest_chunk_ = std::min(smallest_chunk_, range_->page_bytes());
  frontier_ = addresses.front().end();
  made.push(addresses.pop());
  return true;
}

BlockList Backing::add_pages(std::size_t bytes) {
  const std::span pages = find_pages(bytes, 0);
  BlockList made;
  if (!pages.empty() && has_room_for(pages.size())) map_new_chunks(pages, made);
  return made;
}

BlockList Backing::add_slab(std::size_t bytes) {
  if (!takes_memory_ || !setup_.peers.empty() || !has_room_for(bytes)) return {};
  const std::size_t size = std::min(round_up(bytes, kLargePage), limit_bytes() - bytes_);
  const auto slab = make_deferring<DriverMemory>(setup_.device, type_for(setup_.kind), size,
                                                 kDefaultAlignment, setup_.source);
  if (slab->data() == nullptr) return {};
  BlockList made({slab->data(), size}, slab->data());
  chunks_.emplace(slab->data(), Chunk{size, slab});
  bytes_ += size;
  slab_bytes_ += size;
  peak_bytes_ = std::max(peak_bytes_, bytes_);
  smallest_chunk_ = std::min(smallest_chunk_, size);
  return made;
}

void Backing::detach_chunks(BlockHeap& heap, std::size_t bytes,
                            const std::function<bool(const Block&)>& may_take,
                            BlockList& chunks) const {
  std::size_t taken = 0;
  for (Block* next = heap.first_from(smallest_chunk_); next != nullptr && taken < bytes;) {
    Block* rest = std::exchange(next, heap.next_up(*next));
    if (!may_take(*rest)) continue;
    const std::byte* end = rest->end();
    for (auto chunk = chunks_.lower_bound(rest->data); chunk != chunks_.end() && taken < bytes;
         ++chunk) {
      if (std::less<>()(end, chunk->first + chunk->second.bytes)) break;
      Block* whole = heap.take(rest, chunk->first - rest->data, chunk->second.bytes);
      rest = whole->higher;
      taken += whole->bytes;
      heap.detach(whole, chunks);
    }
  }
}

void Backing::release(BlockList& chunks, Slabs& slabs) {
  unmap_old_addresses();
  while (chunks) {
    const auto entry = chunks_.find(chunks.front().data);
    if (entry->second.slab) slabs.push_back(entry->second.slab);
    BlockList chunk;
    chunk.push(chunks.pop());
    if (entry->second.slab) {
      slab_bytes_ -= entry->second.bytes;
    } else {
      unmap(std::move(chunk));
    }
    bytes_ -= entry->second.bytes;
    chunks_.erase(entry);
  }
}

void Backing::unmap(BlockList chunks) noexcept {
  if (!is_asleep_) chunks.for_each([this](const Block& chunk) { range_->unmap(chunk.span()); });
  unmapped_.add(std::move(chunks));
}

void Backing::unmap_old_addresses() {
  StreamPoll poll;
  for (auto next = old_addresses_.begin(); next != old_addresses_.end();) {
    const auto old = next++;
    if (!poll.has_finished(*old->stream, old->epoch)) continue;
    unmap(std::move(old->chunks));
    old_addresses_.erase(old);
  }
}

void Backing::append_waits(WaitList& waits, const StreamState* only) const {
  for (const OldAddresses& old : old_addresses_) {
    if (only == nullptr || only == old.stream.get()) waits.add(old.stream, old.epoch);
  }
}

}  // namespace tenure::detail
