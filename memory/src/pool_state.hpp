#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <tenure/memory/pool.hpp>

#include "free_blocks.hpp"
#include "stream_state.hpp"

namespace tenure::detail {

/// What the handles of one `MemoryPool` share.
///
/// A dropped block goes back to its home stream, which reuses it in stream order with no driver
/// call. If other streams used it too, it is *parked* until they are done, so that no stream is
/// ever made to wait for another's stale work. The lock is never held while waiting for a stream.
class PoolState {
 public:
  PoolState(Device device, PoolOptions options);
  PoolState(const PoolState&) = delete;
  PoolState& operator=(const PoolState&) = delete;
  ~PoolState();

  [[nodiscard]] Device device() const noexcept { return device_; }
  [[nodiscard]] PoolStats stats() const;

  Block allocate(std::size_t bytes, const StreamState& stream);
  /// `bytes` is what `allocate` was asked for. Calls no driver.
  void deallocate(Block block, std::size_t bytes, const std::shared_ptr<StreamState>& home,
                  std::vector<MarkerPtr> foreign_uses);
  void trim();

 private:
  using StreamPtr = std::shared_ptr<StreamState>;

  struct Parked {
    std::vector<Block> blocks;
    std::vector<MarkerPtr> markers;
    StreamPtr home;  ///< Null if the blocks are idle once the markers are reached.
  };

  std::optional<Block> try_allocate(std::size_t bytes, const StreamState& stream);
  void wait_for_parked();
  [[noreturn]] void fail_out_of_memory(const char* operation, std::size_t bytes) const;

  // These need the lock.
  void insert(Block block, const StreamPtr& home);
  void collect_parked();
  void collect_from_idle_streams();
  bool grow(std::size_t bytes);

  const Device device_;
  const std::size_t limit_bytes_;
  mutable std::mutex mutex_;
  PoolStats stats_;
  FreeBlocks free_;
  std::vector<Parked> parked_;
  std::map<FreeBlocks::Holder, StreamPtr> holders_;
  std::map<std::byte*, std::size_t> slabs_;
};

}  // namespace tenure::detail
