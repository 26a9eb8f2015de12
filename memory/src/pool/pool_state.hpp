#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include <tenure/internal/fail.hpp>
#include <tenure/memory/pool.hpp>

#include "raw_blocks.hpp"
#include "sizes.hpp"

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

  /// The arguments are checked already.
  virtual AllocationPtr allocate(std::size_t bytes, std::size_t alignment, const StreamPtr& stream,
                                 CallSite site) = 0;
  [[nodiscard]] virtual PoolStats stats() = 0;
  virtual void trim() = 0;
  virtual void check();
  [[nodiscard]] virtual std::vector<LiveBlock> live_blocks();

 protected:
  [[nodiscard]] std::size_t limit_bytes() const noexcept { return limit_bytes_; }
  [[nodiscard]] std::size_t alignment() const noexcept { return alignment_; }
  [[noreturn]] void fail_out_of_memory(const char* operation, std::size_t bytes);

 private:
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
  RawBlocks raw_blocks_;
};

}  // namespace tenure::detail
