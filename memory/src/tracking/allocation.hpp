#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>

#include <tenure/internal/restrictions.hpp>

#include "spin_lock.hpp"
#include "stream_waits.hpp"
#include "use_log.hpp"

namespace tenure::detail {

class PoolState;
class SharedPages;

[[noreturn]] void fail_asleep(const char* operation);

/// The work queued on one piece of memory. Subclasses own the memory itself.
///
/// Its *home* is the stream that it was made for or, failing that, the first of Tenure's to use it.
/// While it is used whole and on a home of Tenure's alone, it keeps two epochs and no log. A use
/// ends with an event only where another stream or the host is likely to wait for it, so that they
/// wait for nothing queued after it.
class Allocation : public Counted {
 public:
  struct Origin {
    PoolState* pool = nullptr;  ///< Null if the memory is not a pool's.
    StreamPtr stream;           ///< Null unless it is a `MemoryPool`'s.
  };
  /// The memory, as it was asked for.
  struct Extent {
    std::byte* data = nullptr;
    std::size_t capacity = 0;
    std::size_t alignment = kDefaultAlignment;
  };
  struct Opened {
    /// Whether the use should end with an event.
    bool records_event = false;
    /// Whether the allocation keeps the stream alive.
    bool is_home = false;
  };

  [[nodiscard]] virtual Origin origin() const = 0;
  /// Null unless processes can share the memory.
  [[nodiscard]] virtual SharedPages* shared_pages() noexcept { return nullptr; }
  /// Whether a GPU that is not the memory's own may use it.
  [[nodiscard]] virtual bool is_reachable_from(Device /*gpu*/) const noexcept { return false; }
  [[nodiscard]] std::byte* data() const noexcept { return extent_.data; }
  [[nodiscard]] const Extent& extent() const noexcept { return extent_; }

  /// Whether its owner has called `reserve`.
  [[nodiscard]] bool is_reserved() const noexcept { return is_reserved_; }
  /// A use of the owner's `bytes` counts as one of the whole capacity.
  void set_size(std::size_t bytes, bool is_reserved) noexcept;

  // Those that take an `operation` throw if the memory's pool is asleep.

  /// Makes `stream` follow the earlier work that conflicts. It may widen `footprint`.
  Opened begin_use(const char* operation, const StreamPtr& stream, Footprint& footprint,
                   Access access);
  void end_use(StreamState& stream, const Footprint& footprint, Access access,
               Epoch epoch) noexcept;
  /// Blocks until the earlier work that conflicts has finished.
  void wait(const char* operation, Footprint footprint, Access access);
  /// The memory stays on its device between these two. They are for `HostUse`.
  void begin_host_use(const char* operation, Access access);
  void end_host_use() noexcept;
  /// For work that no lease will cover: the memory is never spilled from here on.
  void keep_resident(const char* operation);
  [[nodiscard]] bool is_paged() const noexcept { return is_paged_; }

  /// Refuses later uses, and adds the work of other streams than the home. False if it is in use.
  [[nodiscard]] bool fall_asleep(WaitList& waits);
  void wake() noexcept;

  /// Counts all that `stream` has queued so far as a write, and makes nothing wait.
  void note_work_of(StreamState& stream, bool is_captured);
  /// For a caller who is using the home: makes sure that others can wait for its earlier work.
  void cover_home_work();
  /// For `RawBlocks`.
  [[nodiscard]] AllocationPtr& next_raw_block() noexcept { return next_raw_block_; }

 protected:
  /// Paged memory may be spilled unless it is pinned.
  explicit Allocation(bool is_paged = false) noexcept : is_paged_(is_paged) {}
  ~Allocation() = default;

  /// Begins a life with no uses. The work of `home` up to `inherited` may still touch the memory.
  /// The subclass keeps that stream alive.
  void start(const Extent& extent, MemoryKind kind, StreamState* home = nullptr,
             Epoch inherited = 0) noexcept {
    extent_ = extent;
    size_ = extent.capacity;
    home_ = {.stream = home, .epochs = {0, inherited}, .writes = home != nullptr};
    host_reads_ = kind == MemoryKind::pinned;
    is_reserved_ = false;
    has_log_ = false;
    has_left_home_ = false;
    is_asleep_ = false;
  }

  /// That of a copy, for memory that was aligned to more than was asked.
  void set_alignment(std::size_t alignment) noexcept { extent_.alignment = alignment; }

  // These are for after the last reference is gone.
  /// The epoch after which the home is done with the memory. It includes untracked work where it
  /// can.
  [[nodiscard]] Epoch last_home_epoch() const noexcept {
    if (home_.stream == nullptr) return 0;
    return std::max({home_.stream->known_work(), home_.epochs[0], home_.epochs[1]});
  }
  /// Whether another stream than the home may still be using the memory. Calls no driver.
  [[nodiscard]] bool settle() noexcept {
    if (!has_log_) return false;
    const std::scoped_lock lock(lock_);  // `fall_asleep` needs no reference.
    log_.forget_settled(home_.stream);
    return !log_.empty();
  }
  /// Calls `visit(stream, epoch)` for the last uses on the other streams.
  template <class Visit>
  void for_each_foreign_use(const Visit& visit) const {
    log_.for_each_conflict({}, Access::write, home_.stream, visit);
  }
  void forget_uses() noexcept { log_.clear(); }
  void finish_all_work() noexcept;
  /// Whether the work queued before the first call of this has finished. Does not block.
  bool has_finished_all_work();

 private:
  struct Home {
    StreamState* stream = nullptr;
    /// By `Access`: the latest use and, until there is a log, the count of open ones.
    std::array<Epoch, 2> epochs{};
    std::array<int, 2> open{};
    bool writes = false;
    bool uses_parts = false;
    /// Fixed by the first `has_finished_all_work`.
    std::optional<Epoch> last_epoch;
  };

  /// After this many uses in a row on one stream of Tenure's, memory is taken to stay there.
  static constexpr int kUsesToSettle = 64;
  /// The same for slices, since one stream may make many before another takes the first.
  static constexpr int kSliceUsesToSettle = 4096;

  /// Whether `note_work_of` may leave its epoch on a borrowed home without an event.
  [[nodiscard]] virtual bool may_skip_event() noexcept { return false; }
  // These are for paged memory, as in `Pager`.
  virtual void pin(const char* /*operation*/, StreamState* /*stream*/, Access /*access*/) {}
  virtual void unpin(StreamState* /*stream*/, Epoch /*epoch*/) noexcept {}
  virtual void pin_for_life(const char* /*operation*/) {}

  /// Needs the lock.
  void require_awake(const char* operation) const {
    if (is_asleep_) fail_asleep(operation);
  }
  Opened begin_resident_use(const char* operation, const StreamPtr& stream, Footprint& footprint,
                            Access access);

  [[nodiscard]] Footprint widened(const Footprint& footprint) const noexcept {
    const bool is_whole = footprint.begin == 0 && footprint.end >= size_;
    return is_whole && footprint.stripes.pitch == 0 ? Footprint{} : footprint;
  }
  [[nodiscard]] bool needs_all_home_work(const Footprint& footprint) const noexcept;
  Opened begin_logged_use(const StreamPtr& stream, Footprint& footprint, Access access);
  void start_log();
  void log_whole_use(StreamState& stream, Access access, Epoch epoch);

  Extent extent_;
  std::size_t size_ = 0;
  SpinLock lock_;
  const bool is_paged_;
  bool is_asleep_ = false;
  /// Whether the host reaches the memory, and so is likely to wait for each use.
  bool host_reads_ = false;
  bool is_reserved_ = false;
  bool has_log_ = false;
  bool has_left_home_ = false;
  int uses_in_a_row_ = 0;
  int host_uses_ = 0;
  std::uint64_t last_stream_id_ = 0;
  Home home_;
  UseLog log_;
  /// Holds a home that was found by first use.
  StreamPtr found_home_;
  AllocationPtr next_raw_block_;
};

/// Where the first `bytes` of a region lie in its allocation.
inline Footprint footprint_of(const Region& region, std::size_t bytes, Stripes stripes) noexcept {
  if (!region.allocation) return {};
  const auto begin = static_cast<std::size_t>(region.data - region.allocation->data());
  return {begin, begin + bytes, stripes};
}

inline Footprint footprint_of(const Region& region) noexcept {
  return footprint_of(region, region.bytes, region.stripes);
}

/// Covers a blocking copy or fill. It waits for the earlier work, and keeps the memory in its
/// place.
class HostUse {
 public:
  /// The use's allocation, if it has one, must outlive this.
  HostUse(const char* operation, const MemoryUse& use);
  HostUse(const char* operation, const Region& region, Access access)
      : HostUse(operation, {region.allocation, footprint_of(region), access}) {}
  HostUse(const HostUse&) = delete;
  HostUse& operator=(const HostUse&) = delete;
  ~HostUse() {
    if (allocation_ != nullptr) allocation_->end_host_use();
  }

 private:
  Allocation* allocation_ = nullptr;
};

/// An allocation whose destructor waits for its work and calls the driver.
// NOLINTNEXTLINE(misc-multiple-inheritance): `Deferrable` is only a link in a list.
class DeferringAllocation : public Allocation, public Deferrable {
  void last_reference_dropped() noexcept override { delete_or_defer(); }
  bool is_ready() override { return has_finished_all_work(); }
};

}  // namespace tenure::detail
