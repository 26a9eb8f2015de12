// NVRTC has no standard library. This stands in for each header of it that the kernels name.
#pragma once

namespace std {

using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;
using uintptr_t = uint64_t;

using ::ceil, ::copysign, ::cos, ::exp, ::fabs, ::floor, ::fma, ::fmax, ::fmin, ::isfinite, ::log1p,
    ::rint, ::sin, ::sqrt, ::tanh;

namespace numbers {
inline constexpr double pi = 3.141592653589793;
}  // namespace numbers

template <class T>
struct numeric_limits;
template <>
struct numeric_limits<float> {
  __device__ static constexpr float lowest() { return -0x1.FFFFFEp127F; }
  __device__ static float quiet_NaN() { return __uint_as_float(0x7FC0'0000); }
};

template <class A, class B>
inline constexpr bool is_same_v = false;
template <class A>
inline constexpr bool is_same_v<A, A> = true;

template <bool kCondition, class Then, class Else>
struct conditional {
  using type = Else;
};
template <class Then, class Else>
struct conditional<true, Then, Else> {
  using type = Then;
};
template <bool kCondition, class Then, class Else>
using conditional_t = typename conditional<kCondition, Then, Else>::type;

template <class T, int kSize>
struct array {
  T elements[kSize];
  constexpr T back() const { return elements[kSize - 1]; }
};
template <class T, class... Rest>
array(T, Rest...) -> array<T, 1 + sizeof...(Rest)>;

class string_view;

}  // namespace std
