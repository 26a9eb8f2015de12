#include <tenure/internal/fail.hpp>
#include <tenure/internal/restrictions.hpp>
#include <tenure/memory/stream.hpp>

#include "borrowed_streams.hpp"
#include "stream_state.hpp"

namespace tenure {
namespace {

void require_not_capturing(const char* operation, const Stream& stream) {
  detail::require_outside_host_function(operation);
  if (stream.capturing()) detail::fail(operation, "not allowed while the stream is captured");
}

}  // namespace

bool Event::ready() const {
  detail::require_outside_host_function("Event::ready");
  return !event_ || event_->ready();
}

void Event::synchronize() const {
  detail::require_may_block("Event::synchronize");
  detail::wait_for_event(event_);
  detail::run_deferred();
}

CUevent_st* Event::native() const noexcept { return event_ ? event_->native() : nullptr; }

double Event::milliseconds_since(const Event& start) const {
  constexpr const char* kOperation = "Event::milliseconds_since";
  if (!event_ || !start.event_ || !timed_ || !start.timed_) {
    detail::fail(kOperation, "both events must be recorded as timed");
  }
  if (device_ != start.device_) {
    detail::fail(kOperation, "the events are on ", start.device_, " and ", device_);
  }
  start.synchronize();
  synchronize();
  return event_->milliseconds_since(*start.event_);
}

Stream::Stream(Device device) : Stream(device, {}) {}

Stream::Stream(Device device, const StreamOptions& options) {
  detail::require_outside_host_function("Stream");
  detail::run_deferred();
  state_ = detail::StreamState::open(device, options.priority);
}

Stream Stream::borrow(Device device, CUstream_st* native) {
  constexpr const char* kOperation = "Stream::borrow";
  detail::require_outside_host_function(kOperation);
  if (native == nullptr && device.is_cuda()) {
    detail::fail(kOperation, "stream 0 is ambiguous; name cudaStreamLegacy or cudaStreamPerThread");
  }
  return Stream(detail::borrow_stream(detail::backend_of(device).identify_stream(device, native)));
}

Stream::Stream(detail::StreamPtr state) noexcept
    : state_(std::move(state)), is_per_thread_(state_->is_per_thread()) {}

const detail::StreamPtr& Stream::this_threads_state() const {
  return detail::this_threads_stream(device(), native());
}

Device Stream::device() const noexcept { return state_->device(); }

CUstream_st* Stream::native() const noexcept { return state_->backend().native(); }

int Stream::priority() const { return state_->backend().priority(); }

bool Stream::capturing() const { return state()->capturing(); }

void Stream::enqueue(std::function<void()> host_function) const {
  detail::require_outside_host_function("Stream::enqueue");
  if (!host_function) detail::fail("Stream::enqueue", "the function is empty");
  state()->enqueue(std::move(host_function));
}

Event Stream::record(const EventOptions& options) const {
  require_not_capturing("Stream::record", *this);
  Event event;
  event.event_ = state_->backend().record(options.timed);
  event.device_ = device();
  event.timed_ = options.timed;
  return event;
}

void Stream::wait(const Event& event) const {
  require_not_capturing("Stream::wait", *this);
  if (!event.event_) return;
  if (event.device_.is_cuda() != device().is_cuda()) {
    detail::fail("Stream::wait", "a stream on ", device(), " cannot wait for an event on ",
                 event.device_);
  }
  state_->backend().wait(event.event_);
}

void Stream::synchronize() const {
  detail::require_may_block("Stream::synchronize");
  require_not_capturing("Stream::synchronize", *this);
  state()->synchronize();
}

}  // namespace tenure
