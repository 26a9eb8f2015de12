// Math on float and double, with a GPU's approximate instructions where they are accurate enough.
#pragma once

#include <cmath>
#include <type_traits>

#include <tenure/tensor/detail/host_device.hpp>

#ifdef __CUDACC__
#define TENURE_INLINE __host__ __device__ __forceinline__
#else
#define TENURE_INLINE inline
#endif

// Unrolling keeps the arrays that a loop indexes in registers; other loops only gain code size.
#ifdef __CUDA_ARCH__
#define TENURE_UNROLL _Pragma("unroll")
#define TENURE_NO_UNROLL _Pragma("unroll 1")
#else
#define TENURE_UNROLL
#define TENURE_NO_UNROLL
#endif

namespace tenure::detail {

/// exp(x). For floats on a GPU, the relative error is about (2 + |x|) * 1e-7, and results below
/// 1e-38 are flushed to zero.
template <class Real>
TENURE_INLINE Real quick_exp(Real x) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, float>) {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x * 1.44269504F));
    return power;
  }
#endif
  return std::exp(x);
}

/// 1 / x, within one ulp.
template <class Real>
TENURE_INLINE Real reciprocal(Real x) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, float>) {
    float result;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
    return result;
  }
#endif
  return 1 / x;
}

/// 1 / sqrt(x), within two ulps.
TENURE_INLINE float inverse_root(float x) {
#ifdef __CUDA_ARCH__
  return rsqrtf(x);
#else
  return 1 / std::sqrt(x);
#endif
}

/// log(1 + x) for x in [0, 1]. For floats on a GPU, the relative error is below 5e-7.
template <class Real>
TENURE_INLINE Real small_log1p(Real x) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, float>) {
    // The series of 2 atanh(s), where s is at most 1/3.
    const float s = x * reciprocal(2 + x);
    const float q = s * s;
    return s * (2 + q * (2.F / 3 + q * (2.F / 5 + q * (2.F / 7 + q * (2.F / 9 + q * (2.F / 11))))));
  }
#endif
  return std::log1p(x);
}

/// log(1 + x) for any x that is not in (-1, 0).
template <class Real>
TENURE_INLINE Real quick_log1p(Real x) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, float>) {
    float log2;
    asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(log2) : "f"(1 + x));
    const float series = small_log1p(x);
    return std::fabs(x) < 1 ? series : log2 * 0.693147181F;
  }
#endif
  return std::log1p(x);
}

/// The larger of the two, or `number` if `other` is NaN.
template <class Real>
TENURE_INLINE Real larger(Real number, Real other) {
#ifdef __CUDA_ARCH__
  return std::fmax(number, other);
#else
  return other > number ? other : number;
#endif
}

/// The smaller of the two, or NaN if `other` is NaN: the one that `larger` does not return.
template <class Real>
TENURE_INLINE Real smaller(Real number, Real other) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<Real, float>) {
    float result;
    asm("min.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(number), "f"(other));
    return result;
  }
#endif
  return other > number ? number : other;
}

/// `weight * value`, but 0 if the weight is 0, even for an infinite value.
template <class Real>
TENURE_INLINE Real weighted(Real weight, Real value) {
  return weight == 0 ? 0 : weight * value;
}

/// The derivative of cross-entropy with respect to one logit, in the notation of
/// loss/src/cross_entropy/rows.hpp. `power` is exp(logit - max).
template <class Real>
TENURE_INLINE Real cross_entropy_derivative(Real power, Real target, Real mass, Real rest,
                                            Real scale) {
  return scale * (((mass * power) - target) - (target * rest));
}

}  // namespace tenure::detail
