#pragma once

#include <concepts>
#include <type_traits>

namespace tenure::detail {

template <std::integral T>
constexpr T round_up(T count, std::type_identity_t<T> unit) noexcept {
  return (count + unit - 1) / unit * unit;
}

}  // namespace tenure::detail
