#pragma once

#include <cmath>
#include <numbers>
#include <type_traits>

#include <tenure/internal/real.hpp>
#include <tenure/nn/activation.hpp>

#include "runtime/visit_enum.hpp"

namespace tenure::detail {

/// An activation's `value(z)`, `derivative(z)` and `curvature(z)`, which is its second derivative.
/// Comparisons are written so that NaN passes.
template <Activation>
struct Formula;

template <>
struct Formula<Activation::linear> {
  TENURE_HOST_DEVICE static float value(float z) { return z; }
  TENURE_HOST_DEVICE static float derivative(float /*z*/) { return 1; }
  TENURE_HOST_DEVICE static float curvature(float /*z*/) { return 0; }
};

template <>
struct Formula<Activation::relu> {
  TENURE_HOST_DEVICE static float value(float z) { return z < 0 ? 0 : z; }
  TENURE_HOST_DEVICE static float derivative(float z) { return z > 0 ? 1 : 0; }
  TENURE_HOST_DEVICE static float curvature(float /*z*/) { return 0; }
};

template <>
struct Formula<Activation::leaky_relu> {
  TENURE_HOST_DEVICE static float value(float z) { return derivative(z) * z; }
  TENURE_HOST_DEVICE static float derivative(float z) { return z > 0 ? 1 : 0.01F; }
  TENURE_HOST_DEVICE static float curvature(float /*z*/) { return 0; }
};

template <>
struct Formula<Activation::relu2> {
  TENURE_HOST_DEVICE static float value(float z) { return z < 0 ? 0 : z * z; }
  TENURE_HOST_DEVICE static float derivative(float z) { return z > 0 ? 2 * z : 0; }
  TENURE_HOST_DEVICE static float curvature(float z) { return z > 0 ? 2 : 0; }
};

template <>
struct Formula<Activation::sigmoid> {
  /// In this form, a kernel that needs the derivative too computes one exponential.
  TENURE_HOST_DEVICE static float value(float z) {
    const float odds = quick_exp(-std::fabs(z));
    return (z > 0 ? 1 : odds) * reciprocal(1 + odds);
  }
  TENURE_HOST_DEVICE static float derivative(float z) {
    const float odds = quick_exp(-std::fabs(z));  // Near 1, s (1 - s) would lose its digits.
    const float greater = reciprocal(1 + odds);
    return odds * greater * greater;
  }
  TENURE_HOST_DEVICE static float curvature(float z) {
    return derivative(z) * (1 - (2 * value(z)));
  }
};
using Sigmoid = Formula<Activation::sigmoid>;

template <>
struct Formula<Activation::tanh> {
  TENURE_HOST_DEVICE static float value(float z) { return std::tanh(z); }
  TENURE_HOST_DEVICE static float derivative(float z) { return 4 * Sigmoid::derivative(2 * z); }
  TENURE_HOST_DEVICE static float curvature(float z) { return -2 * value(z) * derivative(z); }
};

template <>
struct Formula<Activation::silu> {
  TENURE_HOST_DEVICE static float value(float z) { return z * Sigmoid::value(z); }
  TENURE_HOST_DEVICE static float derivative(float z) {
    return Sigmoid::value(z) + (z * Sigmoid::derivative(z));
  }
  TENURE_HOST_DEVICE static float curvature(float z) {
    return (2 * Sigmoid::derivative(z)) + (z * Sigmoid::curvature(z));
  }
};

/// z (1 + tanh u) / 2 is z sigmoid(2u), where u = sqrt(2/pi) (z + 0.044715 z^3).
template <>
struct Formula<Activation::gelu> {
  static constexpr float kLinear = 1.5957691216F;
  static constexpr float kCubic = 0.044715F * kLinear;

  TENURE_HOST_DEVICE static float gate(float z) { return z * (kLinear + (kCubic * z * z)); }
  TENURE_HOST_DEVICE static float value(float z) { return z * Sigmoid::value(gate(z)); }
  TENURE_HOST_DEVICE static float derivative(float z) {
    const float bend = z * Sigmoid::derivative(gate(z));
    // `bend` comes first in each product: it is 0 long before z * z overflows.
    return Sigmoid::value(gate(z)) + (bend * kLinear) + (bend * z * z * 3 * kCubic);
  }
  TENURE_HOST_DEVICE static float curvature(float z) {
    const float near = std::fmin(std::fmax(z, -100.F), 100.F);  // Beyond, it is 0 anyway.
    const float pace = kLinear + (3 * kCubic * near * near);
    return (Sigmoid::derivative(gate(z)) * ((2 * pace) + (6 * kCubic * near * near))) +
           (Sigmoid::curvature(gate(z)) * near * pace * pace);
  }
};

template <>
struct Formula<Activation::sine> {
  TENURE_HOST_DEVICE static float value(float z) {
#ifdef __CUDA_ARCH__
    return __sinf(reduced(z));
#else
    return std::sin(z);
#endif
  }
  TENURE_HOST_DEVICE static float derivative(float z) {
#ifdef __CUDA_ARCH__
    return __cosf(reduced(z));
#else
    return std::cos(z);
#endif
  }
  TENURE_HOST_DEVICE static float curvature(float z) { return -value(z); }

  /// z less whole turns, which the GPU's own instructions then take to within 1e-6 for |z| up to a
  /// million. CUDA's sinf needs so many registers that it would slow every fused kernel.
  TENURE_HOST_DEVICE static float reduced(float z) {
    constexpr auto kTurn = static_cast<float>(2 * std::numbers::pi);
    constexpr auto kRest = static_cast<float>((2 * std::numbers::pi) - kTurn);
    const float turns = std::rint(z * (1 / kTurn));
    return std::fma(turns, -kRest, std::fma(turns, -kTurn, z));
  }
};

template <>
struct Formula<Activation::softplus> {
  TENURE_HOST_DEVICE static float value(float z) {
    return (z > 0 ? z : 0) + small_log1p(quick_exp(-std::fabs(z)));
  }
  TENURE_HOST_DEVICE static float derivative(float z) { return Sigmoid::value(z); }
  TENURE_HOST_DEVICE static float curvature(float z) { return Sigmoid::derivative(z); }
};

template <>
struct Formula<Activation::squareplus> {
  /// sqrt(z^2 + 4), without an overflow.
  TENURE_HOST_DEVICE static float root(float z) {
    const float square = (z * z) + 4;
#ifdef __CUDA_ARCH__
    return std::fabs(z) > 1e9F ? std::fabs(z) : square * rsqrtf(square);
#else
    return std::fabs(z) > 1e9F ? std::fabs(z) : std::sqrt(square);
#endif
  }
  /// Below zero, z + root would cancel.
  TENURE_HOST_DEVICE static float value(float z) {
    const float larger_half = (std::fabs(z) / 2) + (root(z) / 2);
    return z < 0 ? reciprocal(larger_half) : larger_half;
  }
  TENURE_HOST_DEVICE static float derivative(float z) { return value(z) * reciprocal(root(z)); }
  TENURE_HOST_DEVICE static float curvature(float z) {
    const float inverse = reciprocal(root(z));
    return 2 * inverse * inverse * inverse;
  }
};

template <>
struct Formula<Activation::exponential> {
  TENURE_HOST_DEVICE static float value(float z) { return quick_exp(z); }
  TENURE_HOST_DEVICE static float derivative(float z) { return quick_exp(z); }
  TENURE_HOST_DEVICE static float curvature(float z) { return quick_exp(z); }
};

template <>
struct Formula<Activation::elu> {
  /// Near zero, exp(z) - 1 would cancel, so its series takes over.
  TENURE_HOST_DEVICE static float value(float z) {
    const float series = z * (1 + (z * (0.5F + (z * ((1.F / 6) + (z * (1.F / 24)))))));
    return z > 0 ? z : z > -0.06F ? series : quick_exp(z) - 1;
  }
  TENURE_HOST_DEVICE static float derivative(float z) { return z > 0 ? 1 : quick_exp(z); }
  TENURE_HOST_DEVICE static float curvature(float z) { return z > 0 ? 0 : quick_exp(z); }
};

struct Activated {
  float value = 0;
  float derivative = 0;
};

/// A dense layer's output and its derivative. Only a sine has a frequency other than 1.
template <class F>
TENURE_HOST_DEVICE Activated activate(float z, [[maybe_unused]] float frequency) {
  if constexpr (std::is_same_v<F, Formula<Activation::sine>>) {
    return {F::value(frequency * z), frequency * F::derivative(frequency * z)};
  } else {
    return {F::value(z), F::derivative(z)};
  }
}

template <class Action>
struct WithFormula {
  const Action& action;

  TENURE_EITHER_SIDE
  template <Activation kActivation>
  TENURE_HOST_DEVICE void operator()(Constant<kActivation> /*activation*/) const {
    action(Formula<kActivation>{});
  }
};

/// Calls `action(Formula<activation>{})`.
template <class Action>
TENURE_HOST_DEVICE void visit_formula(Activation activation, const Action& action) {
  visit_enum<kActivations.back()>(activation, WithFormula<Action>{action});
}

}  // namespace tenure::detail
