// The optimizers' kernels. tensor/src/launch.hpp says what a kernel is.
//
// A *rule* gives the `direction` in which a weight moves, and keeps that weight's moments.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "step_kernels.hpp"

namespace tenure::detail {

/// `moment = keep * moment + addend`. The moments of a dead unit decay for ever, and CPUs are very
/// slow with subnormal numbers, so those become 0.
TENURE_HOST_DEVICE inline float advance(float& moment, float keep, float addend) {
  const float value = (keep * moment) + addend;
  return moment = std::fabs(value) < std::numeric_limits<float>::min() ? 0 : value;
}

struct SgdRule {
  /// Null without a momentum.
  float* velocities;
  float momentum;
  bool nesterov;

  [[nodiscard]] TENURE_HOST_DEVICE float direction(std::int64_t index, float gradient,
                                                   float /*root_correction*/) const {
    if (velocities == nullptr) return gradient;
    const float velocity = advance(velocities[index], momentum, gradient);
    return nesterov ? gradient + (momentum * velocity) : velocity;
  }
};

/// RMSprop, and Adagrad, which forgets nothing.
struct RootMeanSquareRule {
  float* squares;
  float square_keep;
  float square_gain;
  float epsilon;
  SgdRule then;

  [[nodiscard]] TENURE_HOST_DEVICE float direction(std::int64_t index, float gradient,
                                                   float root_correction) const {
    const float square = advance(squares[index], square_keep, square_gain * gradient * gradient);
    return then.direction(index, gradient / (std::sqrt(square) + epsilon), root_correction);
  }
};

struct AdamRule {
  float* means;
  float* squares;
  float mean_gain;    ///< 1 - beta1
  float square_gain;  ///< 1 - beta2
  float epsilon;

  [[nodiscard]] TENURE_HOST_DEVICE float direction(std::int64_t index, float gradient,
                                                   float root_correction) const {
    const float mean = advance(means[index], 1, mean_gain * (gradient - means[index]));
    const float square =
        advance(squares[index], 1 - square_gain, square_gain * gradient * gradient);
    return mean / ((std::sqrt(square) * root_correction) + epsilon);
  }
};

/// The parameters of a group, which lie side by side.
struct UpdateOperands {
  const StepState* state;
  const Pace* pace;
  float* values;
  /// Takes the new values too, unless null.
  BFloat16* narrow;
  const float* gradients;
  std::int64_t count;
  float coupled_decay;
};

template <class Rule>
struct UpdateKernel : UpdateOperands {
  Rule rule;

  TENURE_HOST_DEVICE auto operator()(std::int64_t /*row*/) const {
    return [kernel = *this, applies = state->applies, scale = state->gradient_scale,
            now = *pace](std::int64_t index) {
      if (!applies) return;
      const float old = kernel.values[index];
      const float gradient = (scale * kernel.gradients[index]) + (kernel.coupled_decay * old);
      const float value =
          (now.kept_share * old) -
          (now.step_size * kernel.rule.direction(index, gradient, now.root_correction));
      kernel.values[index] = value;
      if (kernel.narrow != nullptr) kernel.narrow[index] = BFloat16(value);
    };
  }
  void run(const auto& loop) const { loop(Grid{1, count}, *this); }
};

}  // namespace tenure::detail
