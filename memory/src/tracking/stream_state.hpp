#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include <tenure/internal/stream_failure.hpp>

#include "timeline.hpp"
#include "use_set.hpp"

namespace tenure::detail {

struct Capture {
  std::unique_ptr<BackendGraph> graph;
  std::vector<MemoryUse> uses;
};

class StreamState;
using StreamPtr = std::shared_ptr<StreamState>;

/// Holds a stream open for its blocks. It may do so between them too, while the user has a handle
/// anyway, which spares it two atomic writes a block.
class StreamKeeper {
 public:
  /// The user's last handle is going.
  virtual void let_go_of_stream(const StreamState& stream) noexcept = 0;

 protected:
  ~StreamKeeper() = default;
};

/// What the handles of one `Stream` share.
///
/// When the last handle goes, the stream finishes and is destroyed. Pools and allocations may
/// remember the state for longer, through `shared_from_this`, and find it finished from then on.
class StreamState : public std::enable_shared_from_this<StreamState> {
 public:
  /// The first handle of a new stream.
  static StreamPtr open(Device device, int priority);

  enum class Kind : std::uint8_t { own, borrowed, borrowed_per_thread };
  StreamState(Device device, std::unique_ptr<BackendStream> backend, Kind kind);

  /// Never reused, and never 0.
  [[nodiscard]] std::uint64_t id() const noexcept { return id_; }
  [[nodiscard]] Device device() const noexcept { return device_; }
  [[nodiscard]] bool is_borrowed() const noexcept { return kind_ != Kind::own; }
  /// Whether this is cudaStreamPerThread, as one thread sees it.
  [[nodiscard]] bool is_per_thread() const noexcept { return kind_ == Kind::borrowed_per_thread; }
  [[nodiscard]] bool is_closed() const noexcept { return is_closed_; }

  /// `keeper` shares the ownership of something that has no other keeper of this stream.
  void add_keeper(const std::shared_ptr<StreamKeeper>& keeper);
  /// A handle that does not count as the user's, for a caller who has one of either kind.
  [[nodiscard]] StreamPtr keepers_handle();
  [[nodiscard]] bool has_users() const noexcept { return has_users_; }

  // These are for a caller who is using the stream, and has a handle.
  [[nodiscard]] BackendStream& backend() const noexcept { return *backend_; }
  [[nodiscard]] bool capturing() const {
    return capturing_ || (is_borrowed() && backend_->captured_by_owner());
  }
  void enqueue(std::function<void()> function);
  [[nodiscard]] FailureReporter failure_reporter() const;
  void synchronize();
  /// Ends the current epoch with an event. In a capture, or for another thread's per-thread stream,
  /// it cannot, and returns the last epoch that has one.
  Epoch record();
  /// The epoch of all the work queued so far, which ends with an event if it can.
  Epoch queued_work();
  /// Makes later work on this stream follow an epoch of another's.
  void follow(StreamState& other, Epoch epoch);

  // These are safe at any time: they leave out captured work, and never touch a borrowed stream,
  // which its owner may have destroyed. So an epoch of one that has no event can only be waited for
  // on the host, along with the whole device.
  [[nodiscard]] const Timeline& timeline() const noexcept { return timeline_; }
  /// The epoch of all the work that can be seen: on a borrowed stream, up to its last event.
  [[nodiscard]] Epoch known_work() const noexcept {
    return is_borrowed() ? timeline_.covered() : timeline_.current();
  }
  /// Whether waiting for the epoch would mean waiting for the whole device.
  [[nodiscard]] bool lacks_event_for(Epoch epoch) const noexcept {
    return is_borrowed() && epoch > timeline_.covered();
  }
  /// Does not block.
  [[nodiscard]] bool has_finished(Epoch epoch);
  void wait_until(Epoch epoch);
  /// The same for destructors, even if there is no memory for an event.
  void finish(Epoch epoch) noexcept;

  void begin_capture();
  /// Makes the graph that is being captured keep the memory.
  void add_to_capture(const MemoryUse& use);
  Capture end_capture();

 private:
  /// The first exception of a host function. Graphs may run those after the stream is gone.
  struct Failure {
    void note(const std::exception_ptr& thrown);

    std::mutex mutex;
    std::exception_ptr exception;
  };
  struct Followed {
    std::uint64_t stream_id = 0;
    Epoch epoch = 0;
  };

  void close() noexcept;
  void last_user_gone() noexcept;
  /// The event is null if the epoch has finished.
  [[nodiscard]] Timeline::End end_of(Epoch epoch);

  const std::uint64_t id_;
  const Device device_;
  const Kind kind_;
  const std::thread::id first_thread_ = std::this_thread::get_id();
  std::atomic<bool> capturing_ = false;
  std::atomic<bool> is_closed_ = false;
  std::atomic<bool> has_users_ = true;
  std::weak_ptr<StreamState> keepers_handle_;
  std::unique_ptr<BackendStream> backend_;
  std::shared_ptr<Failure> failure_ = std::make_shared<Failure>();

  std::mutex mutex_;
  Timeline timeline_;
  std::set<std::weak_ptr<StreamKeeper>, std::owner_less<>> keepers_;
  std::size_t keepers_after_sweep_ = 0;
  /// Spares the driver a wait that this stream has made already.
  std::array<Followed, 8> followed_{};
  UseSet captured_uses_;
  /// What the graph of an owner's capture keeps, and the number of that capture.
  std::weak_ptr<UseSet> owners_uses_;
  std::uint64_t owners_capture_id_ = 0;
};

/// 0 for pinned memory, which has no stream.
inline std::uint64_t id_of(const StreamPtr& stream) noexcept { return stream ? stream->id() : 0; }

}  // namespace tenure::detail
