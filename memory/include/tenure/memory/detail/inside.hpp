// How Tenure's modules reach what each other's classes keep from users.
#pragma once

#include <utility>

namespace tenure::detail {

struct Inside {
  template <class T, class... Arguments>
  static T make(Arguments&&... arguments) {
    return T(std::forward<Arguments>(arguments)...);
  }
  template <class T>
  static const auto& region(const T& memory) noexcept {
    return memory.region();
  }
  template <class T>
  static decltype(auto) state(T& handle) {
    return handle.state();
  }
};

/// The `Region` of a buffer or a view.
template <class T>
[[nodiscard]] const auto& region_of(const T& memory) noexcept {
  return Inside::region(memory);
}

/// What stands behind a stream, a pool, an index check or a workspace.
template <class T>
[[nodiscard]] decltype(auto) state_of(T&& handle) {
  return Inside::state(handle);
}

}  // namespace tenure::detail
