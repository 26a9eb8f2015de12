#pragma once

#include <cstddef>
#include <type_traits>

#include <tenure/memory/detail/lease.hpp>

// With this, Clang warns of a pointer that outlives a temporary guard.
#if __has_cpp_attribute(clang::lifetimebound) && !defined(__NVCC__)
#define TENURE_LIFETIMEBOUND [[clang::lifetimebound]]
#else
#define TENURE_LIFETIMEBOUND
#endif

namespace tenure {

/// Covers the work queued on one stream while it lives. Made by `use_on` and `read_on`, for calls
/// into other libraries; `launch` holds the guards of your own kernels.
template <class T>
class [[nodiscard]] Guard {
 public:
  /// Work that is queued through this after the guard is gone is not tracked.
  [[nodiscard]] T* data() const noexcept TENURE_LIFETIMEBOUND { return data_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

 private:
  friend struct detail::Inside;
  Guard(const detail::Region& region, const Stream& stream)
      : lease_(std::is_const_v<T> ? "read_on" : "use_on", region, stream,
               std::is_const_v<T> ? detail::Access::read : detail::Access::write),
        data_(reinterpret_cast<T*>(region.data)),
        size_(region.bytes / sizeof(T)) {}

  detail::Lease lease_;
  T* data_;
  std::size_t size_;
};

}  // namespace tenure
