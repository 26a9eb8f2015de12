#pragma once

#include <array>
#include <atomic>
#include <list>
#include <unordered_map>

#include "arena.hpp"

namespace tenure::detail {

/// A pool's arenas, and the peak of their live bytes. No call costs more with more streams, but for
/// `stats`. All but `likely_arena` and `report_slack` need the pool's mutex.
///
/// The peak is exact with no shared counter: the arenas' allowances never add up to more than it,
/// so a new one can only follow an allocation that passes its allowance and reports that.
class ArenaSet {
 public:
  explicit ArenaSet(ArenaPool& pool) noexcept : pool_(pool) {}

  /// The stream's arena, another's, or null. Arenas last as long as the pool.
  [[nodiscard]] Arena* likely_arena(std::uint64_t stream_id) const noexcept {
    return likely_[stream_id % likely_.size()].load(std::memory_order_acquire);
  }
  /// Finds or makes the stream's arena, and puts it first.
  Arena& arena_of(const StreamPtr& stream);
  /// Recycles the arena, if it has no block.
  void retire(Arena& arena) noexcept;

  /// These give the arenas that have a stream, those with the latest refills first.
  [[nodiscard]] auto begin() noexcept { return bound_.begin(); }
  [[nodiscard]] auto end() noexcept { return bound_.end(); }
  [[nodiscard]] std::size_t size() const noexcept { return bound_.size(); }

  /// For an arena that holds its own lock, and has dropped a block.
  void report_slack(Arena& arena) noexcept;
  void report_rise(Arena& arena) noexcept;
  /// What the peak would be if `bytes` more were live.
  [[nodiscard]] std::size_t peak_with(std::size_t bytes) noexcept;
  /// All but the reserved bytes, at one moment.
  [[nodiscard]] PoolStats stats() noexcept;

  void reset_peak() noexcept;

  void let_go_of_pool() noexcept;

 private:
  ArenaPool& pool_;
  std::list<Arena> bound_;
  std::list<Arena> retired_;
  std::unordered_map<std::uint64_t, std::list<Arena>::iterator> by_stream_;
  std::size_t peak_bytes_ = 0;
  std::size_t allowed_bytes_ = 0;
  /// A stack of the arenas whose allowances may be cut.
  std::atomic<Arena*> with_slack_ = nullptr;
  alignas(64) std::array<std::atomic<Arena*>, 2048> likely_{};
};

}  // namespace tenure::detail
