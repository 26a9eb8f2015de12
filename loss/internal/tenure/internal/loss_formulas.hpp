// The element-wise losses. `kInputs` is how many of the prediction and the target a formula reads.
#pragma once

#include <cmath>

#include <tenure/internal/real.hpp>

namespace tenure::detail {

template <class Real>
struct LossAndDerivative {
  Real loss;
  Real derivative;
};

struct SquaredError {
  static constexpr int kInputs = 2;

  template <class Real>
  TENURE_INLINE static LossAndDerivative<Real> at(Real prediction, Real target,
                                                  Real /*parameter*/) {
    const Real error = prediction - target;
    return {error * error, 2 * error};
  }
};

struct HuberError {
  static constexpr int kInputs = 2;

  template <class Real>
  TENURE_INLINE static LossAndDerivative<Real> at(Real prediction, Real target, Real delta) {
    const Real error = prediction - target;
    const Real derivative = std::fabs(error) > delta ? std::copysign(delta, error) : error;
    return {derivative * (error - (derivative / 2)), derivative};
  }
};

/// Uses exp(-|logit|), which cannot overflow, and log1p, which keeps its digits when it is tiny.
struct BinaryCrossEntropy {
  static constexpr int kInputs = 2;

  template <class Real>
  TENURE_INLINE static LossAndDerivative<Real> at(Real logit, Real target, Real positive_weight) {
    const Real odds = quick_exp(-std::fabs(logit));
    const Real mass = (1 - target) + (positive_weight * target);
    // The weighted target of the class that the logit does not predict.
    const Real against = logit > 0 ? 1 - target : positive_weight * target;
    const Real outward = against - (mass * odds * reciprocal(1 + odds));
    return {weighted(against, std::fabs(logit)) + (mass * small_log1p(odds)),
            logit > 0 ? outward : -outward};
  }
};

/// The formula of `sum` and `mean`. With `kReads` = 0, it gives their gradient alone.
template <int kReads>
struct IdentityLoss {
  static constexpr int kInputs = kReads;

  template <class Real>
  TENURE_INLINE static LossAndDerivative<Real> at(Real value, Real /*target*/, Real /*parameter*/) {
    return {value, 1};
  }
};

}  // namespace tenure::detail
