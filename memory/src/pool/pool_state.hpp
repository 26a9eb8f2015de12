#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <tenure/internal/fail.hpp>
#include <tenure/memory/pool.hpp>

#include "neighbours.hpp"
#include "raw_blocks.hpp"
#include "sizes.hpp"
#include "trace/trace.hpp"

namespace tenure::detail {

/// What the handles of one pool share. `ArenaPool` and `DebugPool` do the allocating.
///
/// Handles are counted apart from the references that blocks hold, so that a pool can cache the
/// latter for as long as a handle exists, and spare its threads a shared counter.
class PoolState : public std::enable_shared_from_this<PoolState> {
 public:
  PoolState(const char* operation, Device device, MemoryKind kind, const PoolOptions& options);
  PoolState(const PoolState&) = delete;
  PoolState& operator=(const PoolState&) = delete;
  virtual ~PoolState() = default;

  [[nodiscard]] Device device() const noexcept { return device_; }
  [[nodiscard]] MemoryKind kind() const noexcept { return kind_; }
  /// What messages call an allocation.
  [[nodiscard]] const char* operation() const noexcept {
    return kind_ == MemoryKind::pinned ? "HostPinnedPtr" : "PoolPtr";
  }

  [[nodiscard]] std::shared_ptr<PoolState> make_handle();
  [[nodiscard]] bool has_handles() const noexcept { return handles_ > 0; }

  /// An owner's region. `stream` is null for pinned memory.
  Region allocate_tracked(const StreamPtr& stream, std::size_t count, std::size_t element_size,
                          std::optional<Alignment> alignment, CallSite site);
  /// As `MemoryPool`'s members, for a caller who has asked whether the stream is being captured.
  void* allocate_raw(const StreamPtr& stream, bool is_captured, std::size_t bytes,
                     Alignment alignment, CallSite site);
  void deallocate_raw(const StreamPtr& stream, bool is_captured, const void* data);
  [[nodiscard]] RawBlocks& raw_blocks() noexcept { return raw_blocks_; }

  [[nodiscard]] Trace& trace() noexcept { return trace_; }
  /// For a block that is being dropped, before it can be reused.
  void note_drop(const Allocation& block, std::uint64_t stream_id,
                 const Provenance& provenance) noexcept {
    if (trace_.is_on()) [[unlikely]]
      trace_.add(TraceAction::drop, block.data(), block.extent().capacity, stream_id, provenance);
  }

  /// From here on, others that run out of memory may trim this pool.
  void join_neighbours() { membership_.emplace(weak_from_this()); }
  void set_handler(std::function<bool(std::size_t)> handler);

  [[nodiscard]] virtual PoolStats stats() = 0;
  /// In no order.
  [[nodiscard]] virtual std::vector<BlockInfo> blocks() = 0;
  /// At most how much `trim` would give back.
  [[nodiscard]] virtual std::size_t spare_bytes();
  virtual void trim(Waiting waiting) = 0;
  /// Frees what sleeping or spilling has kept for reuse.
  virtual void release_host_memory() {}
  virtual void reset_peak() = 0;
  virtual void sleep(const SleepOptions& options);
  virtual void wake() {}
  [[nodiscard]] virtual bool is_asleep() { return false; }
  virtual void check();
  [[nodiscard]] virtual std::vector<LiveBlock> live_blocks();

 protected:
  [[nodiscard]] std::size_t limit_bytes() const noexcept { return limit_bytes_; }
  [[nodiscard]] std::size_t alignment() const noexcept { return alignment_; }
  // These two are in out_of_memory.cpp.
  /// After `attempt` has failed for want of `bytes`: repeats it as other pools and the handler make
  /// room, and returns whether it succeeded. `device_bytes` are what the device lacks, unless it is
  /// the limit that does. The caller holds no lock.
  [[nodiscard]] bool retry_with_help(std::size_t bytes, std::optional<std::size_t> device_bytes,
                                     const std::function<bool()>& attempt);
  [[noreturn]] void fail_out_of_memory(const char* operation, std::size_t bytes);

 private:
  using Handler = std::shared_ptr<const std::function<bool(std::size_t)>>;

  /// The arguments are checked already. The second gives null if memory has run out.
  AllocationPtr allocate(std::size_t bytes, std::size_t alignment, const StreamPtr& stream,
                         CallSite site);
  virtual AllocationPtr try_allocate(std::size_t bytes, std::size_t alignment,
                                     const StreamPtr& stream, const Provenance& provenance) = 0;
  /// After the first try has failed. In out_of_memory.cpp.
  AllocationPtr allocate_with_help(std::size_t bytes, std::size_t alignment,
                                   const StreamPtr& stream, const Provenance& provenance);
  /// The bytes of dropped blocks that queued work may still touch.
  [[nodiscard]] virtual std::size_t pending_bytes() { return 0; }
  virtual void last_handle_dropped() noexcept {}
  void require_on_device(const char* operation, const StreamState& stream) const {
    if (stream.device() != device_) {
      fail(operation, "the pool is on ", device_, " but the stream is on ", stream.device());
    }
  }

  const Device device_;
  const MemoryKind kind_;
  const std::size_t limit_bytes_;
  const std::size_t alignment_;
  std::atomic<int> handles_ = 0;
  Trace trace_;
  std::mutex handler_mutex_;
  Handler handler_;
  std::optional<Neighbour> membership_;
  RawBlocks raw_blocks_;
};

}  // namespace tenure::detail
