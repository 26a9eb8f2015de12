#include <ostream>

#include <tenure/memory/pool.hpp>

#include "arena_pool.hpp"
#include "debug_pool.hpp"
#include "memory/src/backend/restrictions.hpp"
#include "memory/src/fail.hpp"

namespace tenure {
namespace {

using namespace detail;

std::shared_ptr<PoolState> make_pool(const char* operation, Device device, MemoryKind kind,
                                     const PoolOptions& options) {
  require_outside_host_function(operation);
  if (options.initial_bytes > options.limit_bytes) {
    fail(operation, "initial_bytes ", options.initial_bytes, " exceeds limit_bytes ",
         options.limit_bytes);
  }
  if (options.debug) return make_debug_pool(device, kind, options);
  return make_deferring<ArenaPool>(operation, device, kind, options);
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const LiveBlock& block) {
  return out << block.bytes << " bytes made at " << block.made_at.file << ':' << block.made_at.line;
}

Pool::Pool(PoolState& state) : state_(state.make_handle()) {}

Device Pool::device() const noexcept { return state_->device(); }

PoolStats Pool::stats() const {
  require_outside_host_function("Pool::stats");
  return state_->stats();
}

void Pool::trim() const {
  require_may_block("Pool::trim");
  run_deferred(Waiting::yes);
  state_->trim();
}

void Pool::check() const {
  require_may_block("Pool::check");
  run_deferred(Waiting::yes);
  state_->check();
}

std::vector<LiveBlock> Pool::live_blocks() const {
  require_outside_host_function("Pool::live_blocks");
  run_deferred();
  return state_->live_blocks();
}

MemoryPool::MemoryPool(Device device, const PoolOptions& options)
    : Pool(*make_pool("MemoryPool", device, MemoryKind::device, options)) {}

void* MemoryPool::allocate(std::size_t bytes, const Stream& stream, CallSite site) const {
  const Region region = detail::allocate(*this, stream, bytes, 1, site);
  if (bytes == 0) return nullptr;
  state_of(stream)->add_to_capture(region.allocation, Access::write);
  detail::state_of(*this).hand_out_raw(region.allocation);
  return region.data;
}

void MemoryPool::deallocate(void* pointer, const Stream& stream) const {
  constexpr const char* kOperation = "MemoryPool::deallocate";
  if (pointer == nullptr) return;
  require_outside_host_function(kOperation);
  detail::state_of(*this).require_on_device(kOperation, *state_of(stream));
  std::ignore = detail::state_of(*this).take_back_raw(pointer, stream);
}

PinnedPool::PinnedPool(Device device, const PoolOptions& options)
    : Pool(*make_pool("PinnedPool", device, MemoryKind::pinned, options)) {}

}  // namespace tenure
