// CUDA forbids every call inside a host function, and waiting or freeing during a capture. Both
// back ends keep these rules: a wait there throws, and a release is put off until it is allowed.
#pragma once

#include <memory>
#include <utility>

#include <tenure/internal/api.hpp>

namespace tenure::detail {

/// Marks this thread as running a stream's host function.
class TENURE_INTERNAL_API HostFunctionScope {
 public:
  HostFunctionScope() noexcept;
  HostFunctionScope(const HostFunctionScope&) = delete;
  HostFunctionScope& operator=(const HostFunctionScope&) = delete;
  ~HostFunctionScope();
};

/// Marks this thread as capturing a graph.
class TENURE_INTERNAL_API CaptureScope {
 public:
  CaptureScope() noexcept;
  CaptureScope(const CaptureScope&) = delete;
  CaptureScope& operator=(const CaptureScope&) = delete;
  ~CaptureScope();
};

[[nodiscard]] TENURE_INTERNAL_API bool may_block() noexcept;
TENURE_INTERNAL_API void require_may_block(const char* operation);
TENURE_INTERNAL_API void require_outside_host_function(const char* operation);

enum class Waiting : bool { no, yes };

/// Something whose destructor waits or calls the driver.
class TENURE_INTERNAL_API Deferrable {
 public:
  Deferrable() noexcept = default;
  Deferrable(const Deferrable&) = delete;
  Deferrable& operator=(const Deferrable&) = delete;
  virtual ~Deferrable() = default;

  /// Deletes this now if that is allowed, or else in a later `run_deferred`. Allocates nothing.
  void delete_or_defer() noexcept;

 private:
  friend void run_deferred(Waiting waiting) noexcept;

  /// Whether the destructor would find no queued work to wait for. Does not block.
  [[nodiscard]] virtual bool is_ready() = 0;
  void defer() noexcept;

  Deferrable* next_ = nullptr;
};

/// Without waiting, it leaves for later what still has work queued.
TENURE_INTERNAL_API void run_deferred(Waiting waiting = Waiting::no) noexcept;

/// Like `make_shared`, for an object whose destructor waits or calls the driver. One that waits
/// has an `is_ready()`.
template <class T, class... Arguments>
std::shared_ptr<T> make_deferring(Arguments&&... arguments) {
  struct Box final : Deferrable {
    explicit Box(Arguments&&... parts) : value(std::forward<Arguments>(parts)...) {}
    T value;

   private:
    bool is_ready() override {
      if constexpr (requires { value.is_ready(); }) return value.is_ready();
      return true;
    }
  };
  auto* box = new Box(std::forward<Arguments>(arguments)...);
  return {&box->value, [box](T* /*value*/) { box->delete_or_defer(); }};
}

/// For destructors. A failed wait means a dead device, which the next ordinary call reports.
template <class Action>
bool ignoring_errors(const Action& action) noexcept {
  try {
    action();
    return true;
  } catch (...) {
    return false;
  }
}

}  // namespace tenure::detail
