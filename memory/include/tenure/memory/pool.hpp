#pragma once

#include <cstddef>
#include <limits>
#include <memory>

#include <tenure/memory/device.hpp>

namespace tenure {

namespace detail {
class PoolState;
}

struct PoolOptions {
  /// Memory to reserve at once. The pool grows on demand either way.
  std::size_t initial_bytes = 0;
  /// The most that the pool may reserve.
  std::size_t limit_bytes = std::numeric_limits<std::size_t>::max();
};

struct PoolStats {
  /// What the blocks now in use were asked for.
  std::size_t live_bytes = 0;
  /// The highest `live_bytes` so far.
  std::size_t peak_bytes = 0;
  /// What the pool holds of the device's memory, in use or not.
  std::size_t reserved_bytes = 0;
  /// Blocks handed out so far.
  std::size_t allocations = 0;
};

/// Stream-ordered device memory for `PoolPtr`. Thread-safe.
///
/// This is a shared handle, and is never empty: moving one copies it. Blocks keep their pool alive.
class MemoryPool {
 public:
  explicit MemoryPool(Device device, PoolOptions options = {});
  MemoryPool(const MemoryPool&) = default;
  MemoryPool& operator=(const MemoryPool&) = default;
  ~MemoryPool() = default;

  [[nodiscard]] Device device() const noexcept;
  [[nodiscard]] PoolStats stats() const;
  /// Blocks until dropped blocks are idle, then gives back every slab that has no block in use.
  void trim() const;

  friend bool operator==(const MemoryPool&, const MemoryPool&) noexcept = default;

  /// For Tenure's own modules.
  [[nodiscard]] const std::shared_ptr<detail::PoolState>& state() const noexcept { return state_; }

 private:
  std::shared_ptr<detail::PoolState> state_;
};

}  // namespace tenure
