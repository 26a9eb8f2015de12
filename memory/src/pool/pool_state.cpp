#include "pool_state.hpp"

#include <tenure/internal/fail.hpp>

namespace tenure::detail {

PoolState::PoolState(const char* operation, Device device, MemoryKind kind,
                     const PoolOptions& options)
    : device_(device),
      kind_(kind),
      limit_bytes_(options.limit_bytes),
      alignment_(checked_alignment(operation, Alignment(options.alignment), kAlignment)) {}

std::shared_ptr<PoolState> PoolState::make_handle() {
  struct Handle {
    explicit Handle(std::shared_ptr<PoolState> state) : pool(std::move(state)) { ++pool->handles_; }
    ~Handle() {
      if (--pool->handles_ == 0) pool->last_handle_dropped();
    }
    std::shared_ptr<PoolState> pool;
  };
  return {std::make_shared<Handle>(shared_from_this()), this};
}

void PoolState::check() { fail("Pool::check", "the pool was made without the debug option"); }

std::vector<LiveBlock> PoolState::live_blocks() {
  fail("Pool::live_blocks", "the pool was made without the debug option");
}

std::size_t PoolState::spare_bytes() {
  const PoolStats now = stats();
  return now.reserved_bytes - std::min(now.reserved_bytes, now.live_bytes);
}

void PoolState::sleep(const SleepOptions& /*options*/) {
  fail("MemoryPool::sleep", "a debug pool cannot sleep");
}

[[gnu::always_inline]] inline AllocationPtr PoolState::allocate(std::size_t bytes,
                                                                std::size_t alignment,
                                                                const StreamPtr& stream,
                                                                CallSite site) {
  const bool traces = trace_.is_on();
  const Provenance provenance{site, traces ? current_tag() : nullptr};
  AllocationPtr allocation = try_allocate(bytes, alignment, stream, provenance);
  if (!allocation) [[unlikely]]
    allocation = allocate_with_help(bytes, alignment, stream, provenance);
  if (traces) [[unlikely]]
    trace_.add(TraceAction::allocation, allocation->data(), bytes, id_of(stream), provenance);
  return allocation;
}

Region PoolState::allocate_tracked(const StreamPtr& stream, std::size_t count,
                                   std::size_t element_size, std::optional<Alignment> alignment,
                                   CallSite site) {
  require_outside_host_function(operation());
  if (stream) require_on_device(operation(), *stream);
  const std::size_t bytes = checked_bytes(operation(), count, element_size);
  AllocationPtr allocation =
      allocate(bytes, checked_alignment(operation(), alignment, alignment_), stream, site);
  if (stream && stream->is_borrowed()) allocation->cover_home_work();
  std::byte* data = allocation->data();
  return {data, bytes, device_, kind_, std::move(allocation)};
}

void* PoolState::allocate_raw(const StreamPtr& stream, bool is_captured, std::size_t bytes,
                              Alignment alignment, CallSite site) {
  require_on_device(operation(), *stream);
  const std::size_t multiple = checked_alignment(operation(), alignment, alignment_);
  if (bytes == 0) return nullptr;
  AllocationPtr allocation = allocate(checked_bytes(operation(), bytes, 1), multiple, stream, site);
  if (allocation->is_paged()) allocation->keep_resident(operation());
  if (is_captured) stream->add_to_capture({allocation, {}, Access::write});
  void* data = allocation->data();
  raw_blocks_.add(std::move(allocation));
  return data;
}

void PoolState::deallocate_raw(const StreamPtr& stream, bool is_captured, const void* data) {
  constexpr const char* kOperation = "MemoryPool::deallocate";
  require_on_device(kOperation, *stream);
  AllocationPtr allocation = raw_blocks_.take(data);
  if (!allocation) fail(kOperation, data, " is not a raw block of this pool, or was freed before");
  try {
    allocation->note_work_of(*stream, is_captured);
    if (is_captured) stream->add_to_capture({allocation, {}, Access::write});
  } catch (...) {
    raw_blocks_.add(std::move(allocation));
    throw;
  }
}

}  // namespace tenure::detail
