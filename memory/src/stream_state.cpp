#include "stream_state.hpp"

#include <algorithm>
#include <utility>

#include <gsl/util>

#include "fail.hpp"
#include "restrictions.hpp"

namespace tenure::detail {

StreamState::StreamState(Device device)
    : device_(device), queue_(backend_of(device).make_queue(device)) {}

void StreamState::enqueue(std::function<void()> function) {
  queue_->call([function = std::move(function), failure = failure_] {
    try {
      function();
    } catch (...) {
      const std::scoped_lock lock(failure->mutex);
      if (!failure->exception) failure->exception = std::current_exception();
    }
  });
}

void StreamState::synchronize() {
  queue_->synchronize();
  run_deferred();
  const std::scoped_lock lock(failure_->mutex);
  if (failure_->exception) std::rethrow_exception(std::exchange(failure_->exception, nullptr));
}

MarkerPtr StreamState::mark() {
  const std::scoped_lock lock(mutex_);
  return capturing_ ? before_capture_ : queue_->mark(false);
}

bool StreamState::idle() {
  const std::scoped_lock lock(mutex_);
  return capturing_ ? before_capture_->reached() : queue_->idle();
}

void StreamState::begin_capture() {
  const std::scoped_lock lock(mutex_);
  if (capturing_) fail("Graph::capture", "the stream is already being captured");
  before_capture_ = queue_->mark(false);
  queue_->begin_capture();
  capturing_ = true;
}

bool StreamState::add_to_capture(const std::shared_ptr<Allocation>& allocation, Access access) {
  if (!capturing_) return false;
  const std::scoped_lock lock(mutex_);
  if (!capturing_) return false;
  const auto known = std::ranges::find(captured_uses_, allocation, &CapturedUse::allocation);
  if (known == captured_uses_.end()) {
    captured_uses_.push_back({allocation, access});
  } else if (access == Access::write) {
    known->access = access;
  }
  return true;
}

Capture StreamState::end_capture() {
  Capture capture;  // Before the lock: if this throws, the buffers are dropped outside it.
  const std::scoped_lock lock(mutex_);
  const auto reopen = gsl::finally([this] {
    capturing_ = false;
    before_capture_.reset();
  });
  capture.uses.swap(captured_uses_);
  capture.recording = queue_->end_capture();
  return capture;
}

}  // namespace tenure::detail
