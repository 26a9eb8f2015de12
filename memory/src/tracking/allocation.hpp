#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include "memory/src/backend/restrictions.hpp"
#include "stream_state.hpp"

namespace tenure::detail {

class PoolState;

/// The work queued on one piece of memory. Subclasses own the memory itself.
///
/// While all of that work is on one stream of Tenure's, the *home*, nothing is recorded: "whatever
/// the home has queued" stands in for it. Once a second stream appears, and always for pinned
/// memory and borrowed streams, each use ends with a event, so that others wait for that use and
/// for nothing queued after it.
class Allocation : public Counted {
 public:
  struct Origin {
    PoolState* pool = nullptr;  ///< Null if the memory is not a pool's.
    StreamPtr stream;           ///< Null unless it is a `MemoryPool`'s.
  };
  [[nodiscard]] virtual Origin origin() const = 0;
  [[nodiscard]] std::byte* data() const noexcept { return data_; }

  /// Makes `stream` follow the earlier work that conflicts with `access`.
  void begin_use(const StreamPtr& stream, Access access);
  void end_use(StreamState& stream, Access access) noexcept;
  /// Counts all that `stream` has queued so far as a write, and makes nothing wait.
  void note_work_of(StreamState& stream);
  /// Blocks until the earlier work that conflicts with `access` has finished.
  void wait(Access access);

 protected:
  Allocation() noexcept = default;
  ~Allocation() = default;

  /// Begins a life with no uses. Earlier work on `home`, if there is one, may still touch the
  /// memory; the subclass keeps it alive.
  void start(std::byte* data, MemoryKind kind, StreamState* home) noexcept {
    data_ = data;
    home_ = home;
    inherits_home_work_ = home != nullptr;
    marks_each_use_ = kind == MemoryKind::pinned || (home != nullptr && home->is_borrowed());
  }

  // These are for after the last reference is gone, and need no lock.
  /// Leaves the uses on other streams than `stream_id`, and says if there are any. Calls no driver.
  bool keep_uses_outside(std::uint64_t stream_id) noexcept {
    if (!uses_.empty()) forget_uses_on(stream_id);
    return !uses_.empty();
  }
  void append_markers(std::vector<EventPtr>& events) const;
  void finish_all_work() noexcept;
  /// Whether the work queued before the first call of this has finished. Does not block.
  bool has_finished_all_work();
  /// Forgets the uses that have finished, and says if that was all.
  bool forget_finished_uses();

 private:
  struct Use {
    std::uint64_t stream_id;
    /// Alive while `open > 0` or there is no event.
    StreamState* stream;
    Access access;
    int open;  ///< Leases that may still queue work.
    EventPtr event;

    [[nodiscard]] bool conflicts_with(Access next) const noexcept {
      return access == Access::write || next == Access::write;
    }
    /// Null if there is nothing to wait for.
    [[nodiscard]] EventPtr end() const;
  };

  void list_inherited_work();
  void forget_uses_on(std::uint64_t stream_id) noexcept;
  std::vector<Use>::iterator find(const StreamState& stream, Access access);

  std::byte* data_ = nullptr;
  StreamState* home_ = nullptr;
  bool inherits_home_work_ = false;
  bool marks_each_use_ = false;
  std::vector<Use> uses_;
  /// Holds a home that was found by first use.
  StreamPtr found_home_;
  std::mutex mutex_;
};

/// Throws `OutOfMemory` for a size that no memory has.
[[noreturn]] void fail_size(const char* operation, std::size_t count, std::size_t element_size);

/// An allocation whose destructor waits for its work and calls the driver.
// NOLINTNEXTLINE(misc-multiple-inheritance): `Deferrable` is only a link in a list.
class DeferringAllocation : public Allocation, public Deferrable {
  void last_reference_dropped() noexcept override { delete_or_defer(); }
  bool is_ready() override { return has_finished_all_work(); }
};

/// `count * element_size`. Throws unless that can be rounded up to any page size without wrapping.
inline std::size_t checked_bytes(const char* operation, std::size_t count,
                                 std::size_t element_size) {
  std::ptrdiff_t bytes = 0;
  if (__builtin_mul_overflow(count, element_size, &bytes))
    fail_size(operation, count, element_size);
  return static_cast<std::size_t>(bytes);
}

}  // namespace tenure::detail
