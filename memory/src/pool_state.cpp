#include "pool_state.hpp"

#include <algorithm>

#include <tenure/memory/owners.hpp>

#include "allocation.hpp"
#include "fail.hpp"
#include "restrictions.hpp"

namespace tenure::detail {
namespace {

/// The GPU's large page: the driver rounds big allocations up to this anyway.
constexpr std::size_t kSlabUnit = std::size_t{2} << 20;

constexpr std::size_t round_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

FreeBlocks::Holder holder_of(const StreamState* stream) {
  return reinterpret_cast<FreeBlocks::Holder>(stream);
}

}  // namespace

PoolState::PoolState(Device device, PoolOptions options)
    : device_(device), limit_bytes_(options.limit_bytes / kAlignment * kAlignment) {
  if (options.initial_bytes > options.limit_bytes) {
    fail("MemoryPool", "initial_bytes ", options.initial_bytes, " exceeds limit_bytes ",
         options.limit_bytes);
  }
  const std::size_t asked = checked_bytes("MemoryPool", options.initial_bytes, 1);
  const std::size_t bytes = std::min(round_up(asked, kAlignment), limit_bytes_);
  if (bytes > 0 && !grow(bytes)) fail_out_of_memory("MemoryPool", asked);
}

PoolState::~PoolState() {
  ignoring_errors([this] { trim(); });
  for (const auto& [slab, bytes] : slabs_) {
    backend_of(device_).release(device_, MemoryKind::device, slab);
  }
}

PoolStats PoolState::stats() const {
  const std::scoped_lock lock(mutex_);
  return stats_;
}

Block PoolState::allocate(std::size_t bytes, const StreamState& stream) {
  if (const auto block = try_allocate(bytes, stream)) return *block;
  if (may_block()) {
    trim();
    if (const auto block = try_allocate(bytes, stream)) return *block;
  }
  fail_out_of_memory("PoolPtr", bytes);
}

std::optional<Block> PoolState::try_allocate(std::size_t bytes, const StreamState& stream) {
  const std::size_t padded = round_up(bytes, kAlignment);
  const std::scoped_lock lock(mutex_);
  const auto take = [&] { return free_.take(padded, holder_of(&stream)); };

  std::optional<Block> block = take();
  if (!block) {
    collect_parked();
    collect_from_idle_streams();
    block = take();
  }
  if (!block && grow(padded)) block = take();
  if (block) {
    stats_.live_bytes += bytes;
    stats_.peak_bytes = std::max(stats_.peak_bytes, stats_.live_bytes);
    ++stats_.allocations;
  }
  return block;
}

void PoolState::deallocate(Block block, std::size_t bytes, const StreamPtr& home,
                           std::vector<MarkerPtr> foreign_uses) {
  const std::scoped_lock lock(mutex_);
  stats_.live_bytes -= bytes;
  if (foreign_uses.empty()) {
    insert(block, home);
  } else {
    parked_.push_back({{block}, std::move(foreign_uses), home});
  }
}

void PoolState::trim() {
  run_deferred();
  wait_for_parked();

  std::map<FreeBlocks::Holder, StreamPtr> holders;  // Dropped outside the lock: a drop may wait.
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [holder, stream] : holders_) {
      MarkerPtr end = stream->mark();
      if (auto blocks = free_.take_all(holder); !blocks.empty()) {
        parked_.push_back({std::move(blocks), {std::move(end)}, nullptr});
      }
    }
    holders.swap(holders_);
  }
  wait_for_parked();

  std::vector<std::byte*> unused;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [slab, bytes] : slabs_) {
      if (!free_.take_slab(slab, bytes)) continue;
      unused.push_back(slab);
      stats_.reserved_bytes -= bytes;
    }
    std::ranges::for_each(unused, [this](std::byte* slab) { slabs_.erase(slab); });
  }
  for (std::byte* slab : unused) {
    release_or_defer(
        [device = device_, slab] { backend_of(device).release(device, MemoryKind::device, slab); });
  }
}

void PoolState::wait_for_parked() {
  std::vector<MarkerPtr> markers;
  std::unique_lock lock(mutex_);
  for (const Parked& parked : parked_) {
    markers.insert(markers.end(), parked.markers.begin(), parked.markers.end());
  }
  lock.unlock();
  for (const MarkerPtr& marker : markers) marker->wait();
  lock.lock();
  collect_parked();
}

void PoolState::fail_out_of_memory(const char* operation, std::size_t bytes) const {
  const PoolStats now = stats();
  const bool over_limit = bytes > limit_bytes_ - now.reserved_bytes;
  fail<OutOfMemory>(operation, "out of memory on ", device_, ": requested ", bytes, " bytes with ",
                    now.live_bytes, " live and ", now.reserved_bytes, " reserved",
                    over_limit ? text("; the pool's limit is ", limit_bytes_) : "");
}

void PoolState::insert(Block block, const StreamPtr& home) {
  if (home) holders_.try_emplace(holder_of(home.get()), home);
  free_.insert(block, holder_of(home.get()));
}

void PoolState::collect_parked() {
  // Asked first, and moved second, so that a driver error leaves the lists whole.
  const auto done = std::ranges::partition(parked_, [](const Parked& parked) {
    return !std::ranges::all_of(parked.markers, &Marker::reached);
  });
  for (const Parked& parked : done) {
    for (const Block& block : parked.blocks) insert(block, parked.home);
  }
  parked_.erase(done.begin(), done.end());
}

void PoolState::collect_from_idle_streams() {
  std::erase_if(holders_, [this](const auto& holder) {
    if (!holder.second->idle()) return false;
    for (const Block& block : free_.take_all(holder.first)) insert(block, nullptr);
    return true;
  });
}

bool PoolState::grow(std::size_t bytes) {
  const std::size_t room = limit_bytes_ - stats_.reserved_bytes;
  if (bytes > room) return false;
  const std::size_t slab_bytes = std::min(round_up(bytes, kSlabUnit), room);
  std::byte* slab = backend_of(device_).allocate(device_, MemoryKind::device, slab_bytes);
  if (slab == nullptr) return false;
  slabs_.emplace(slab, slab_bytes);
  stats_.reserved_bytes += slab_bytes;
  insert({slab, slab_bytes, slab}, nullptr);
  return true;
}

}  // namespace tenure::detail
