#include "restrictions.hpp"

#include <atomic>
#include <mutex>
#include <vector>

#include "fail.hpp"

namespace tenure::detail {
namespace {

thread_local int host_function_depth = 0;
thread_local int captures_on_this_thread = 0;
std::atomic<int> captures_in_process = 0;

struct Deferred {
  std::mutex mutex;
  std::vector<std::function<void()>> releases;
  std::atomic<bool> any = false;
};

Deferred& deferred() {
  static auto* const list = new Deferred;  // Never destroyed: static owners use it during exit.
  return *list;
}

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

void release_or_defer(std::function<void()> release) noexcept {
  if (may_release()) {
    release();
    return;
  }
  ignoring_errors([&] {
    Deferred& list = deferred();
    const std::scoped_lock lock(list.mutex);
    list.releases.push_back(std::move(release));
    list.any = true;
  });
}

void run_deferred() noexcept {
  Deferred& list = deferred();
  if (!list.any || !may_release()) return;
  std::vector<std::function<void()>> releases;
  {
    const std::scoped_lock lock(list.mutex);
    releases.swap(list.releases);
    list.any = false;
  }
  for (auto& release : releases) release_or_defer(std::move(release));
}

}  // namespace tenure::detail
