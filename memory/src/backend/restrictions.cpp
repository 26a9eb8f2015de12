#include <atomic>

#include <tenure/internal/fail.hpp>
#include <tenure/internal/restrictions.hpp>

namespace tenure::detail {
namespace {

thread_local int host_function_depth = 0;
thread_local int captures_on_this_thread = 0;
std::atomic<int> captures_in_process = 0;

std::atomic<Deferrable*> deferred = nullptr;

// cudaFree acts on the whole device, so a capture on any thread holds it back.
bool may_release() noexcept { return host_function_depth == 0 && captures_in_process == 0; }

}  // namespace

HostFunctionScope::HostFunctionScope() noexcept { ++host_function_depth; }
HostFunctionScope::~HostFunctionScope() { --host_function_depth; }

CaptureScope::CaptureScope() noexcept {
  ++captures_on_this_thread;
  ++captures_in_process;
}

CaptureScope::~CaptureScope() {
  --captures_on_this_thread;
  --captures_in_process;
  run_deferred();
}

bool may_block() noexcept { return host_function_depth == 0 && captures_on_this_thread == 0; }

void require_outside_host_function(const char* operation) {
  if (host_function_depth > 0) fail(operation, "not allowed inside a stream's host function");
}

void require_may_block(const char* operation) {
  require_outside_host_function(operation);
  if (captures_on_this_thread > 0) fail(operation, "cannot block during a graph capture");
}

void Deferrable::delete_or_defer() noexcept {
  if (may_release()) {
    delete this;
  } else {
    defer();
  }
}

void Deferrable::defer() noexcept {
  next_ = deferred.load();
  while (!deferred.compare_exchange_weak(next_, this)) {
  }
}

void run_deferred(Waiting waiting) noexcept {
  if (deferred.load(std::memory_order_relaxed) == nullptr || !may_release()) return;
  for (Deferrable* next = deferred.exchange(nullptr); next != nullptr;) {
    Deferrable& object = *std::exchange(next, next->next_);
    bool goes_now = true;
    if (waiting == Waiting::no) ignoring_errors([&] { goes_now = object.is_ready(); });
    goes_now ? object.delete_or_defer() : object.defer();
  }
}

}  // namespace tenure::detail
