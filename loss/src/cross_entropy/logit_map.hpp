// The options that change logits before the softmax, and the z-loss.
#pragma once

#include <cmath>
#include <type_traits>

#include <tenure/internal/fail.hpp>
#include <tenure/internal/real.hpp>

namespace tenure::detail {

/// A product that is never fused into a later sum, so that the largest logit less the maximum is 0.
template <class Real>
TENURE_INLINE Real rounded_product(Real a, Real b) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, float>) return __fmul_rn(a, b);
  return __dmul_rn(a, b);
#else
  return a * b;
#endif
}

/// `cap tanh(z / cap) / temperature`.
template <class Real>
struct LogitMap {
  Real inverse_temperature = 1;
  /// Both are 0 if there is no cap. The second is the largest result.
  Real inverse_cap = 0;
  Real bound = 0;

  [[nodiscard]] TENURE_INLINE bool caps() const { return inverse_cap != 0; }
  [[nodiscard]] TENURE_INLINE bool is_identity() const {
    return !caps() && inverse_temperature == 1;
  }

  TENURE_INLINE Real operator()(Real logit) const {
    return caps() ? rounded_product(bound, std::tanh(logit * inverse_cap))
                  : rounded_product(logit, inverse_temperature);
  }
  /// The derivative, where the result is `mapped`.
  [[nodiscard]] TENURE_INLINE Real slope(Real mapped) const {
    if (!caps()) return inverse_temperature;
    const Real share = mapped * reciprocal(bound);
    return inverse_temperature * (1 - (share * share));
  }
};

/// Throws unless the three options are sound.
template <class Real>
LogitMap<Real> logit_map_of(const char* operation, const auto& options) {
  constexpr double kLimit = 1e18;  // So that a quotient of two fits a float.
  const auto require_positive = [&](const char* name, double value) {
    if (!(value >= 1 / kLimit && value <= kLimit))
      fail(operation, name, " must be from 1e-18 to 1e18, not ", value);
  };
  require_positive("the temperature", options.temperature);
  require_positive("the soft cap", options.soft_cap.value_or(1));
  if (!(options.z_loss >= 0 && options.z_loss <= kLimit))
    fail(operation, "the z-loss must be from 0 to 1e18, not ", options.z_loss);
  return {static_cast<Real>(1 / options.temperature),
          static_cast<Real>(options.soft_cap ? 1 / *options.soft_cap : 0),
          static_cast<Real>(options.soft_cap.value_or(0) / options.temperature)};
}

}  // namespace tenure::detail
