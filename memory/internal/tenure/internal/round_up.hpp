#pragma once

#include <concepts>
#include <type_traits>

namespace tenure::detail {

/// How many units it takes to hold `count`.
template <std::integral T>
constexpr T divide_up(T count, std::type_identity_t<T> unit) noexcept {
  return (count + unit - 1) / unit;
}

template <std::integral T>
constexpr T round_up(T count, std::type_identity_t<T> unit) noexcept {
  return divide_up(count, unit) * unit;
}

}  // namespace tenure::detail
