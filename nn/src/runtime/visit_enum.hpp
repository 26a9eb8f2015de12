#pragma once

#include <tenure/tensor/detail/host_device.hpp>

/// Lets a template for both sides call what exists on the host alone, or the device alone.
#ifdef __NVCC__
#define TENURE_EITHER_SIDE _Pragma("nv_exec_check_disable")
#else
#define TENURE_EITHER_SIDE
#endif

namespace tenure::detail {

template <auto kValue>
struct Constant {};

/// Calls `action(Constant<value>{})`, for an enumeration that counts from 0 to `kLast`.
TENURE_EITHER_SIDE
template <auto kLast, int kIndex = 0, class Action>
TENURE_HOST_DEVICE void visit_enum(decltype(kLast) value, const Action& action) {
  constexpr auto kValue = static_cast<decltype(kLast)>(kIndex);
  if constexpr (kValue == kLast) {
    action(Constant<kValue>{});
  } else if (value == kValue) {
    action(Constant<kValue>{});
  } else {
    visit_enum<kLast, kIndex + 1>(value, action);
  }
}

}  // namespace tenure::detail
