#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "spin_lock.hpp"
#include "tracking/allocation.hpp"

namespace tenure::detail {

/// The blocks that are out as raw pointers, by address. Thread-safe. It is cut into shards, so that
/// threads seldom meet, and chains the allocations themselves, so that it seldom calls malloc.
class RawBlocks {
 public:
  /// Does not throw for a block that was taken out before.
  void add(AllocationPtr allocation);
  /// Null if there is no such block.
  [[nodiscard]] AllocationPtr take(const void* data) noexcept;

 private:
  using Buckets = std::vector<AllocationPtr>;
  struct alignas(64) Shard {
    SpinLock lock;
    std::size_t size = 0;
    Buckets buckets;
  };

  [[nodiscard]] Shard& shard_of(const void* data) noexcept;
  static void grow(Buckets& buckets);

  std::array<Shard, 256> shards_;
};

}  // namespace tenure::detail
