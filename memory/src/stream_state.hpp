#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include "backend.hpp"

namespace tenure::detail {

struct CapturedUse {
  std::shared_ptr<Allocation> allocation;
  Access access;
};

struct Capture {
  std::unique_ptr<Recording> recording;
  std::vector<CapturedUse> uses;
};

/// What the handles of one `Stream` share.
class StreamState {
 public:
  explicit StreamState(Device device);

  [[nodiscard]] Device device() const noexcept { return device_; }
  [[nodiscard]] Queue& queue() const noexcept { return *queue_; }
  [[nodiscard]] bool capturing() const noexcept { return capturing_; }

  void enqueue(std::function<void()> function);
  void synchronize();

  /// These two speak of the work that really runs, so they are safe during a capture.
  [[nodiscard]] MarkerPtr mark();
  [[nodiscard]] bool idle();

  void begin_capture();
  /// False if the stream is not capturing.
  bool add_to_capture(const std::shared_ptr<Allocation>& allocation, Access access);
  Capture end_capture();

 private:
  /// The first exception of a host function. Graphs may run those after the stream is gone.
  struct Failure {
    std::mutex mutex;
    std::exception_ptr exception;
  };

  Device device_;
  std::shared_ptr<Failure> failure_ = std::make_shared<Failure>();
  std::mutex mutex_;
  std::atomic<bool> capturing_ = false;
  MarkerPtr before_capture_;
  std::vector<CapturedUse> captured_uses_;
  std::unique_ptr<Queue> queue_;  // Last, so that its work ends before the rest is destroyed.
};

}  // namespace tenure::detail
