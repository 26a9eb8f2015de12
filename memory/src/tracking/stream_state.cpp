#include "stream_state.hpp"

#include <algorithm>
#include <utility>

#include <gsl/util>

#include "memory/src/backend/restrictions.hpp"
#include "memory/src/fail.hpp"

namespace tenure::detail {
namespace {

std::atomic<std::uint64_t> streams_made = 0;

}  // namespace

StreamPtr StreamState::open(Device device) {
  struct Closer {
    explicit Closer(Device device)
        : state(std::make_shared<StreamState>(device, backend_of(device).make_stream(device))) {}
    ~Closer() { state->close(); }
    [[nodiscard]] bool is_ready() const { return state->idle(); }
    StreamPtr state;
  };
  // Another thread's capture puts off the closing, but must not put off the wait.
  struct Handle {
    explicit Handle(Device device) : closer(make_deferring<Closer>(device)) {}
    ~Handle() {
      if (may_block()) ignoring_errors([this] { closer->state->backend().synchronize(); });
    }
    std::shared_ptr<Closer> closer;
  };
  const auto handle = std::make_shared<Handle>(device);
  return {handle, handle->closer->state.get()};
}

StreamState::StreamState(Device device, std::unique_ptr<BackendStream> queue)
    : id_(++streams_made), device_(device), backend_(std::move(queue)) {}

StreamState::StreamState(Device device, ForeignStream foreign)
    : id_(++streams_made),
      device_(device),
      is_borrowed_(true),
      thread_(foreign.per_thread ? std::this_thread::get_id() : std::thread::id()),
      backend_(std::move(foreign.queue)) {}

void StreamState::close() noexcept {
  ignoring_errors([this] { backend_->synchronize(); });
  {
    const std::scoped_lock lock(mutex_);
    last_marker_.reset();
    is_closed_ = true;
  }
  backend_.reset();
}

bool StreamState::capturing() const {
  return capturing_ || (is_borrowed_ && backend_->captured_by_owner());
}

void StreamState::enqueue(std::function<void()> function) {
  backend_->call([function = std::move(function), failure = failure_] {
    try {
      function();
    } catch (...) {
      const std::scoped_lock lock(failure->mutex);
      if (!failure->exception) failure->exception = std::current_exception();
    }
  });
}

void StreamState::synchronize() {
  backend_->synchronize();
  run_deferred();
  const std::scoped_lock lock(failure_->mutex);
  if (failure_->exception) std::rethrow_exception(std::exchange(failure_->exception, nullptr));
}

bool StreamState::may_ask_backend() const noexcept {
  return !is_borrowed_ && !capturing_ && !is_closed_;
}

EventPtr StreamState::mark_use() {
  if (!is_borrowed_) return record();
  const std::scoped_lock lock(mutex_);
  const bool is_ours = !is_per_thread() || thread_ == std::this_thread::get_id();
  if (is_ours && !capturing()) last_marker_ = backend_->record(false);
  return last_marker_;
}

EventPtr StreamState::record() {
  const std::scoped_lock lock(mutex_);
  return may_ask_backend() ? backend_->record(false) : last_marker_;
}

bool StreamState::idle() {
  const std::scoped_lock lock(mutex_);
  return may_ask_backend() ? backend_->idle() : !last_marker_ || last_marker_->ready();
}

void StreamState::finish() noexcept {
  if (ignoring_errors([this] { wait_for_event(record()); })) return;
  ignoring_errors([this] {
    while (!idle()) std::this_thread::yield();
  });
}

void StreamState::begin_capture() {
  const std::scoped_lock lock(mutex_);
  if (capturing()) fail("Graph::capture", "the stream is already being captured");
  last_marker_ = backend_->record(false);
  backend_->begin_capture();
  capturing_ = true;
}

bool StreamState::add_to_capture(const AllocationPtr& allocation, Access access) {
  if (!capturing()) return false;
  const std::scoped_lock lock(mutex_);
  if (!capturing_) {
    if (is_borrowed_) backend_->keep_for_owners_graph(std::make_shared<AllocationPtr>(allocation));
    return is_borrowed_;
  }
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
  const auto reopen = gsl::finally([this] { capturing_ = false; });
  capture.uses.swap(captured_uses_);
  capture.graph = backend_->end_capture();
  return capture;
}

}  // namespace tenure::detail
