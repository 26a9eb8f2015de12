// Dual numbers: a formula that is evaluated on them gives its derivative too. Nested, they give the
// second derivative. NVRTC reads this file too.
#pragma once

#include <cmath>

#include <tenure/internal/real.hpp>

#include "layers/activations.hpp"

namespace tenure::detail {

template <class T>
struct Dual {
  T value{};
  T tangent{};

  friend TENURE_INLINE Dual operator+(Dual a, Dual b) {
    return {a.value + b.value, a.tangent + b.tangent};
  }
  friend TENURE_INLINE Dual operator-(Dual a, Dual b) {
    return {a.value - b.value, a.tangent - b.tangent};
  }
  friend TENURE_INLINE Dual operator*(Dual a, Dual b) {
    return {a.value * b.value, (a.value * b.tangent) + (a.tangent * b.value)};
  }
  friend TENURE_INLINE Dual operator+(Dual a, float b) { return {a.value + b, a.tangent}; }
  friend TENURE_INLINE Dual operator-(Dual a, float b) { return {a.value - b, a.tangent}; }
  friend TENURE_INLINE Dual operator*(Dual a, float b) { return {a.value * b, a.tangent * b}; }
  friend TENURE_INLINE Dual operator-(float a, Dual b) { return (b * -1.F) + a; }
};

/// A number whose tangents are 0.
template <class T>
TENURE_INLINE T constant(float x) {
  if constexpr (sizeof(T) == sizeof(float)) {
    return x;
  } else {
    return {constant<decltype(T::value)>(x), {}};
  }
}

/// The number without its tangents.
TENURE_INLINE float primal(float x) { return x; }
template <class T>
TENURE_INLINE float primal(Dual<T> x) {
  return primal(x.value);
}

/// `x * factor + addend`, rounded once.
TENURE_INLINE float scaled_and_moved(float x, float factor, float addend) {
  return std::fma(x, factor, addend);
}
template <class T>
TENURE_INLINE Dual<T> scaled_and_moved(Dual<T> x, float factor, float addend) {
  return {scaled_and_moved(x.value, factor, addend), x.tangent * factor};
}

/// The sine of an angle, after so many quarter turns more.
TENURE_INLINE float sine(float angle, int quarters) {
  using Sine = Formula<Activation::sine>;
  const float own = quarters % 2 == 0 ? Sine::value(angle) : Sine::derivative(angle);
  return quarters % 4 < 2 ? own : -own;
}
template <class T>
TENURE_INLINE Dual<T> sine(Dual<T> angle, int quarters) {
  return {sine(angle.value, quarters), sine(angle.value, quarters + 1) * angle.tangent};
}

}  // namespace tenure::detail
