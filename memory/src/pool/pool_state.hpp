#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include <tenure/memory/pool.hpp>

#include "memory/src/fail.hpp"
#include "memory/src/tracking/allocation.hpp"

namespace tenure::detail {

/// What the handles of one pool share. `ArenaPool` and `DebugPool` do the allocating.
///
/// Handles are counted apart from the references that blocks hold, so that a pool can cache the
/// latter for as long as a handle exists, and spare its threads a shared counter.
class PoolState : public std::enable_shared_from_this<PoolState> {
 public:
  PoolState(Device device, MemoryKind kind, std::size_t limit_bytes) noexcept
      : device_(device), kind_(kind), limit_bytes_(limit_bytes) {}
  PoolState(const PoolState&) = delete;
  PoolState& operator=(const PoolState&) = delete;
  virtual ~PoolState() = default;

  [[nodiscard]] Device device() const noexcept { return device_; }
  [[nodiscard]] MemoryKind kind() const noexcept { return kind_; }
  /// What messages call an allocation.
  [[nodiscard]] const char* operation() const noexcept {
    return kind_ == MemoryKind::pinned ? "HostPinnedPtr" : "PoolPtr";
  }

  void require_on_device(const char* operation, const StreamState& stream) const {
    if (stream.device() != device_) {
      fail(operation, "the pool is on ", device_, " but the stream is on ", stream.device());
    }
  }

  [[nodiscard]] std::shared_ptr<PoolState> make_handle();
  [[nodiscard]] bool has_handles() const noexcept { return handles_ > 0; }

  /// `stream` is null for pinned memory.
  virtual AllocationPtr allocate(std::size_t bytes, const StreamPtr& stream, CallSite site) = 0;
  [[nodiscard]] virtual PoolStats stats() = 0;
  virtual void trim() = 0;
  virtual void check();
  [[nodiscard]] virtual std::vector<LiveBlock> live_blocks();

  /// Blocks that are out as raw pointers.
  void hand_out_raw(const AllocationPtr& allocation);
  [[nodiscard]] AllocationPtr take_back_raw(const void* pointer, const Stream& stream);

 protected:
  [[nodiscard]] std::size_t limit_bytes() const noexcept { return limit_bytes_; }
  [[noreturn]] void fail_out_of_memory(const char* operation, std::size_t bytes);

 private:
  virtual void last_handle_dropped() noexcept {}

  const Device device_;
  const MemoryKind kind_;
  const std::size_t limit_bytes_;
  std::atomic<int> handles_ = 0;
  std::mutex raw_mutex_;
  std::unordered_map<const void*, AllocationPtr> raw_;
};

}  // namespace tenure::detail
