#include <ostream>

#include <tenure/internal/fail.hpp>
#include <tenure/internal/restrictions.hpp>
#include <tenure/memory/detail/interop.hpp>
#include <tenure/memory/pool.hpp>

#include "arena_pool.hpp"
#include "debug_pool.hpp"
#include "tracking/borrowed_streams.hpp"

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
  if (options.debug) return make_debug_pool(operation, device, kind, options);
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
  return allocate(bytes, stream, Alignment(kAlignment), site);
}

void* MemoryPool::allocate(std::size_t bytes, const Stream& stream, Alignment alignment,
                           CallSite site) const {
  PoolState& pool = detail::state_of(*this);
  require_outside_host_function(pool.operation());
  const StreamPtr& state = state_of(stream);
  return pool.allocate_raw(state, state->capturing(), bytes, alignment, site);
}

void MemoryPool::deallocate(void* pointer, const Stream& stream) const {
  if (pointer == nullptr) return;
  require_outside_host_function("MemoryPool::deallocate");
  const StreamPtr& state = state_of(stream);
  detail::state_of(*this).deallocate_raw(state, state->capturing(), pointer);
}

void* detail::allocate_on(const MemoryPool& pool, CUstream_st* native, std::size_t bytes,
                          Alignment alignment) {
  PoolState& state = state_of(pool);
  require_outside_host_function(state.operation());
  const ForeignStream stream = backend_of(state.device()).identify_stream(state.device(), native);
  return state.allocate_raw(borrow_stream(stream), stream.is_captured, bytes, alignment,
                            CallSite::here());
}

void detail::deallocate_on(const MemoryPool& pool, CUstream_st* native, void* data) {
  if (data == nullptr) return;
  require_outside_host_function("MemoryPool::deallocate");
  PoolState& state = state_of(pool);
  const ForeignStream stream = backend_of(state.device()).identify_stream(state.device(), native);
  state.deallocate_raw(borrow_stream(stream), stream.is_captured, data);
}

PinnedPool::PinnedPool(Device device, const PoolOptions& options)
    : Pool(*make_pool("PinnedPool", device, MemoryKind::pinned, options)) {}

}  // namespace tenure
