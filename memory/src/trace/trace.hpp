// What a pool tells of its blocks, and of their history.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "provenance.hpp"
#include "spin_lock.hpp"

namespace tenure::detail {

/// A pending block has been dropped, but queued work may still touch it.
enum class BlockState : std::uint8_t { idle, pending, live };

struct BlockInfo {
  const std::byte* data = nullptr;
  std::size_t bytes = 0;
  /// 0 if no stream holds it.
  std::uint64_t stream_id = 0;
  BlockState state = BlockState::idle;
  std::size_t requested_bytes = 0;
  Provenance provenance;
};

enum class TraceAction : std::uint8_t { allocation, drop, refusal };

struct TraceEvent {
  /// Since 1970.
  std::int64_t microseconds = 0;
  /// For a refusal, the device's free bytes.
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::uint64_t stream_id = 0;
  /// For a drop too, that of the allocation.
  Provenance provenance;
  std::uint32_t thread = 0;
  TraceAction action = TraceAction::allocation;
};

/// The latest events of one pool. Thread-safe. The events are numbered, and dealt out to several
/// rings in turn, so that threads seldom meet at a lock.
class Trace {
 public:
  [[nodiscard]] bool is_on() const noexcept { return is_on_.load(std::memory_order_relaxed); }
  void start(std::size_t events);
  void stop() noexcept { is_on_ = false; }
  [[nodiscard]] bool was_started() const noexcept { return kept_events_ > 0; }

  /// Leaves out empty blocks.
  void add(TraceAction action, const std::byte* data, std::size_t bytes, std::uint64_t stream_id,
           const Provenance& provenance) noexcept {
    if (bytes > 0)
      add({0, reinterpret_cast<std::uintptr_t>(data), bytes, stream_id, provenance, 0, action});
  }
  void add_refusal(std::size_t bytes, std::size_t free_bytes, std::uint64_t stream_id,
                   const Provenance& provenance) noexcept {
    add({0, free_bytes, bytes, stream_id, provenance, 0, TraceAction::refusal});
  }
  /// The oldest first.
  [[nodiscard]] std::vector<TraceEvent> events();

 private:
  struct Slot {
    /// From 1.
    std::uint64_t number = 0;
    TraceEvent event;
  };
  struct alignas(64) Ring {
    SpinLock lock;
    std::vector<Slot> slots;
  };
  static constexpr std::size_t kRings = 32;

  void add(TraceEvent event) noexcept;

  /// On a cache line of its own, so that it does not slow those who read the flag.
  struct alignas(64) {
    std::atomic<std::uint64_t> number = 0;
  } latest_;
  std::array<Ring, kRings> rings_;
  std::atomic<std::size_t> kept_events_ = 0;
  std::atomic<bool> is_on_ = false;
};

}  // namespace tenure::detail
