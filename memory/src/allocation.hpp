#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include "stream_state.hpp"

namespace tenure::detail {

/// The work queued on one piece of memory. Subclasses own the memory itself.
///
/// While all of that work is on one stream, the *home*, nothing is recorded: "whatever the home has
/// queued" stands in for it. Once a second stream appears, and always for pinned memory, each use
/// ends with a marker, so that others wait for that use and for nothing queued after it.
class Allocation {
 public:
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;

  /// Makes `stream` follow the earlier work that conflicts with `access`.
  void begin_use(const std::shared_ptr<StreamState>& stream, Access access);
  void end_use(StreamState& stream, Access access) noexcept;
  /// Blocks until the earlier work that conflicts with `access` has finished.
  void wait(Access access);

 protected:
  explicit Allocation(MemoryKind kind) noexcept : marks_each_use_(kind == MemoryKind::pinned) {}
  /// Memory that earlier work on `home` may still be using.
  explicit Allocation(std::shared_ptr<StreamState> home);
  ~Allocation() = default;

  /// The ends of the uses on other streams than the home. For destructors: calls no driver.
  [[nodiscard]] std::vector<MarkerPtr> foreign_markers() const;

 private:
  struct Use {
    /// Alive while `open > 0` or there is no marker; otherwise only compared. A new stream at the
    /// same address does no harm, since a stream's work ends before the stream does.
    StreamState* stream;
    Access access;
    int open;  ///< Leases that may still queue work.
    MarkerPtr marker;

    [[nodiscard]] bool conflicts_with(Access next) const noexcept {
      return access == Access::write || next == Access::write;
    }
    [[nodiscard]] MarkerPtr end() const { return marker ? marker : stream->mark(); }
  };

  std::vector<Use>::iterator find(const StreamState& stream, Access access);

  std::mutex mutex_;
  std::shared_ptr<StreamState> home_;
  std::vector<Use> uses_;
  bool marks_each_use_ = false;
};

/// `count * element_size`. Throws unless that can be rounded up to any slab size without wrapping.
std::size_t checked_bytes(const char* operation, std::size_t count, std::size_t element_size);

}  // namespace tenure::detail
