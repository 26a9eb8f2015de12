#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "memory/src/backend/backend.hpp"

namespace tenure::detail {

struct CapturedUse {
  AllocationPtr allocation;
  Access access;
};

struct Capture {
  std::unique_ptr<BackendGraph> graph;
  std::vector<CapturedUse> uses;
};

class StreamState;
using StreamPtr = std::shared_ptr<StreamState>;

/// What the handles of one `Stream` share.
///
/// When the last handle goes, the queue finishes and is destroyed. A pool may remember the state
/// for longer, through `shared_from_this`, and finds it idle from then on.
class StreamState : public std::enable_shared_from_this<StreamState> {
 public:
  /// The first handle of a new stream.
  static StreamPtr open(Device device);

  StreamState(Device device, std::unique_ptr<BackendStream> queue);
  StreamState(Device device, ForeignStream foreign);

  /// Never reused, and never 0.
  [[nodiscard]] std::uint64_t id() const noexcept { return id_; }
  [[nodiscard]] Device device() const noexcept { return device_; }
  [[nodiscard]] bool is_borrowed() const noexcept { return is_borrowed_; }
  /// Whether this is cudaStreamPerThread, as one thread sees it.
  [[nodiscard]] bool is_per_thread() const noexcept { return thread_ != std::thread::id(); }
  [[nodiscard]] bool is_closed() const noexcept { return is_closed_; }

  // These need a handle.
  [[nodiscard]] BackendStream& backend() const noexcept { return *backend_; }
  [[nodiscard]] bool capturing() const;
  void enqueue(std::function<void()> function);
  void synchronize();
  /// The end of the work queued so far, for a caller who is using the stream.
  [[nodiscard]] EventPtr mark_use();

  // These three are safe at any time: they leave out captured work, and never touch a borrowed
  // stream, which its lender may have destroyed.
  [[nodiscard]] EventPtr record();
  [[nodiscard]] bool idle();
  /// Blocks until `record()` is ready, even if there is no memory for a event.
  void finish() noexcept;

  void begin_capture();
  /// False if the stream is not capturing.
  bool add_to_capture(const AllocationPtr& allocation, Access access);
  Capture end_capture();

 private:
  /// The first exception of a host function. Graphs may run those after the stream is gone.
  struct Failure {
    std::mutex mutex;
    std::exception_ptr exception;
  };

  void close() noexcept;
  [[nodiscard]] bool may_ask_backend() const noexcept;

  const std::uint64_t id_;
  const Device device_;
  const bool is_borrowed_ = false;
  const std::thread::id thread_;
  std::shared_ptr<Failure> failure_ = std::make_shared<Failure>();
  std::mutex mutex_;
  std::atomic<bool> capturing_ = false;
  std::atomic<bool> is_closed_ = false;
  /// The end of the known work, while the queue may not be asked for it.
  EventPtr last_marker_;
  std::vector<CapturedUse> captured_uses_;
  std::unique_ptr<BackendStream> backend_;
};

}  // namespace tenure::detail
