// The optimizers' kernels. tensor/src/launch.hpp says what a kernel is.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include <tenure/nn/session.hpp>

#include "tensor/src/walk.hpp"

namespace tenure::detail {

/// What changes from step to step. It lives on the device, so that one graph serves every step.
struct StepState {
  Progress progress{.last_loss = std::numeric_limits<float>::quiet_NaN()};
  /// Each beta to the power of `progress.steps`.
  double beta1_power = 1;
  double beta2_power = 1;
  int bad_input = 0;

  // What `DecideKernel` tells the update.
  bool applies = false;
  float step_size = 0;
  float root_correction = 1;
};

/// One thread that decides whether a step counts, and does the books if so.
struct DecideKernel {
  StepState* state;
  const float* loss;
  const double* learning_rate;
  std::int64_t rows;
  /// 0 for an optimizer with no moments, which makes both bias corrections 1.
  double beta1;
  double beta2;

  TENURE_HOST_DEVICE void decide() const {
    StepState& now = *state;
    now.progress.last_loss = *loss;
    now.applies = std::isfinite(*loss) && now.bad_input == 0;
    now.bad_input = 0;
    if (!now.applies) {
      ++now.progress.skipped_steps;
      return;
    }
    ++now.progress.steps;
    now.progress.rows += rows;
    now.progress.loss_sum += static_cast<double>(*loss) * static_cast<double>(rows);
    now.beta1_power *= beta1;
    now.beta2_power *= beta2;
    now.step_size = static_cast<float>(*learning_rate / (1 - now.beta1_power));
    now.root_correction = static_cast<float>(1 / std::sqrt(1 - now.beta2_power));
  }

  TENURE_HOST_DEVICE auto operator()(std::int64_t /*row*/) const {
    return [this](std::int64_t /*column*/) { decide(); };
  }
  void run(const auto& loop) const { loop(Grid{}, *this); }
};

struct SgdRule {
  TENURE_HOST_DEVICE static float direction(std::int64_t /*index*/, float gradient,
                                            float /*root_correction*/) {
    return gradient;
  }
};

struct AdamRule {
  float* means;
  float* squares;
  float mean_gain;    ///< 1 - beta1
  float square_gain;  ///< 1 - beta2
  float epsilon;

  /// The moments of a dead unit decay for ever, and CPUs are very slow with subnormal numbers.
  TENURE_HOST_DEVICE static float flushed(float value) {
    return std::fabs(value) < std::numeric_limits<float>::min() ? 0 : value;
  }

  [[nodiscard]] TENURE_HOST_DEVICE float direction(std::int64_t index, float gradient,
                                                   float root_correction) const {
    const float mean = flushed(means[index] + (mean_gain * (gradient - means[index])));
    const float square =
        flushed(((1 - square_gain) * squares[index]) + (square_gain * gradient * gradient));
    means[index] = mean;
    squares[index] = square;
    return mean / ((std::sqrt(square) * root_correction) + epsilon);
  }
};

/// One launch for all parameters, which share a flat buffer.
template <class Rule>
struct UpdateKernel {
  Rule rule;
  const StepState* state;
  float* values;
  const float* gradients;
  std::int64_t count;

  TENURE_HOST_DEVICE auto operator()(std::int64_t /*row*/) const {
    return [kernel = *this, applies = state->applies, size = state->step_size,
            correction = state->root_correction](std::int64_t index) {
      if (!applies) return;
      kernel.values[index] -=
          size * kernel.rule.direction(index, kernel.gradients[index], correction);
    };
  }
  void run(const auto& loop) const { loop(Grid{1, count}, *this); }
};

}  // namespace tenure::detail
