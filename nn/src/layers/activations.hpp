#pragma once

#include <cmath>

#include <tenure/internal/real.hpp>
#include <tenure/nn/activation.hpp>

#include "runtime/visit_enum.hpp"

namespace tenure::detail {

/// An activation's `value(z)` and `derivative(z)`. Comparisons are written so that NaN passes.
template <Activation>
struct Formula;

template <>
struct Formula<Activation::linear> {
  TENURE_HOST_DEVICE static float value(float z) { return z; }
  TENURE_HOST_DEVICE static float derivative(float /*z*/) { return 1; }
};

template <>
struct Formula<Activation::relu> {
  TENURE_HOST_DEVICE static float value(float z) { return z < 0 ? 0 : z; }
  TENURE_HOST_DEVICE static float derivative(float z) { return z > 0 ? 1 : 0; }
};

template <>
struct Formula<Activation::leaky_relu> {
  TENURE_HOST_DEVICE static float value(float z) { return derivative(z) * z; }
  TENURE_HOST_DEVICE static float derivative(float z) { return z > 0 ? 1 : 0.01F; }
};

template <>
struct Formula<Activation::relu2> {
  TENURE_HOST_DEVICE static float value(float z) { return z < 0 ? 0 : z * z; }
  TENURE_HOST_DEVICE static float derivative(float z) { return z > 0 ? 2 * z : 0; }
};

template <>
struct Formula<Activation::sigmoid> {
  TENURE_HOST_DEVICE static float value(float z) { return reciprocal(1 + quick_exp(-z)); }
  TENURE_HOST_DEVICE static float derivative(float z) {
    const float lesser = value(-std::fabs(z));  // Near 1, s (1 - s) would lose its digits.
    return lesser * (1 - lesser);
  }
};
using Sigmoid = Formula<Activation::sigmoid>;

template <>
struct Formula<Activation::tanh> {
  TENURE_HOST_DEVICE static float value(float z) { return std::tanh(z); }
  TENURE_HOST_DEVICE static float derivative(float z) { return 4 * Sigmoid::derivative(2 * z); }
};

template <>
struct Formula<Activation::silu> {
  TENURE_HOST_DEVICE static float value(float z) { return z * Sigmoid::value(z); }
  TENURE_HOST_DEVICE static float derivative(float z) {
    return Sigmoid::value(z) + (z * Sigmoid::derivative(z));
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
};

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
