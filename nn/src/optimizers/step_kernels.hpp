// The kernels that count steps, and decide whether one is applied.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include <tenure/internal/kernel.hpp>
#include <tenure/internal/random.hpp>
#include <tenure/nn/checkpoint.hpp>

#include "runtime/matrix.hpp"

namespace tenure::detail {

/// What changes from step to step. It lives on the device, so that one graph serves every step.
struct StepState {
  Progress progress;
  std::uint64_t seed = 0;
  // Since the last update.
  std::int64_t forward_passes = 0;
  int bad_input = 0;
  bool has_gradients = false;

  // What `FinalizeStepKernel` tells the update.
  bool applies = false;
  float gradient_scale = 1;

  /// For the small kernel's `TaskQueue`.
  std::uint64_t tasks = 0;
};

/// The part of an optimizer that is the same for every weight.
struct StepHyperparameters {
  /// 0 for an optimizer with no bias corrections, which makes those 1.
  double beta1 = 0;
  double beta2 = 0;
  /// Weight decay that shrinks the weights, and that is added to the gradient.
  double decoupled_decay = 0;
  float coupled_decay = 0;

  // What `FinalizeStepKernel` tells the update.
  float step_size = 0;
  float root_correction = 1;
  float decay_factor = 1;
};

/// One thread that decides whether a step is applied and, if so, counts it and sets its step sizes.
struct FinalizeStepKernel {
  StepState* state;
  /// One of each for every group.
  StepHyperparameters* hypers;
  const double* learning_rates;
  std::int64_t groups;

  /// Null if the caller has a loss of its own.
  const float* loss = nullptr;
  std::int64_t rows = 0;
  /// The rows of all ranks, which replace `rows`. Null without a communicator.
  const std::int64_t* all_rows = nullptr;

  /// Parts of the sum of the gradients' squares, if that was taken.
  const double* squares = nullptr;
  std::int64_t square_count = 0;
  double max_norm = std::numeric_limits<double>::infinity();

  /// Not a running product, so that the count of steps is all that a checkpoint needs.
  TENURE_HOST_DEVICE static double power(double base, std::int64_t exponent) {
    double result = 1;
    for (; exponent > 0; exponent /= 2) {
      if (exponent % 2 == 1) result *= base;
      base *= base;
    }
    return result;
  }

  TENURE_HOST_DEVICE void finalize() const {
    double sum = 0;
    for (std::int64_t index = 0; index < square_count; ++index) sum += squares[index];
    const float mean_loss = loss != nullptr ? *loss : 0;

    StepState& now = *state;
    if (loss != nullptr) now.progress.last_loss = mean_loss;
    now.applies = std::isfinite(mean_loss) && std::isfinite(sum) && now.bad_input == 0 &&
                  (loss != nullptr || now.has_gradients);
    now.has_gradients = false;
    now.bad_input = 0;
    now.forward_passes = 0;
    if (!now.applies) {
      ++now.progress.skipped_steps;
      return;
    }
    const std::int64_t steps = ++now.progress.steps;
    const std::int64_t new_rows = all_rows != nullptr ? *all_rows : rows;
    now.progress.rows += new_rows;
    now.progress.loss_sum += static_cast<double>(mean_loss) * static_cast<double>(new_rows);
    constexpr double kNormGuard = 1e-6;  // As in PyTorch.
    now.gradient_scale =
        square_count == 0
            ? 1
            : static_cast<float>(std::fmin(1.0, max_norm / (std::sqrt(sum) + kNormGuard)));

    for (std::int64_t group = 0; group < groups; ++group) {
      StepHyperparameters& hyper = hypers[group];
      const double rate = learning_rates[group];
      hyper.step_size = static_cast<float>(rate / (1 - power(hyper.beta1, steps)));
      hyper.root_correction = static_cast<float>(1 / std::sqrt(1 - power(hyper.beta2, steps)));
      hyper.decay_factor = static_cast<float>(1 - (rate * hyper.decoupled_decay));
    }
  }

  TENURE_HOST_DEVICE auto operator()(std::int64_t /*row*/) const {
    return [this](std::int64_t /*column*/) { finalize(); };
  }
  void run(const auto& loop) const { loop(Grid{}, *this); }
};
TENURE_KERNEL(FinalizeStepKernel);

/// One thread that gives a forward pass its key for dropout.
struct DropoutKeyKernel {
  StepState* state;
  std::uint64_t* key;
  /// `Shard::salt`.
  std::int64_t salt;

  TENURE_HOST_DEVICE auto operator()(std::int64_t /*row*/) const {
    return [this](std::int64_t /*column*/) {
      *key = random_bits(random_bits(state->seed, state->progress.steps),
                         (salt << 32) + state->forward_passes++);
    };
  }
  void run(const auto& loop) const { loop(Grid{}, *this); }
};
TENURE_KERNEL(DropoutKeyKernel);

/// Readies the gradients for a backward pass of a split step.
struct PrepareGradientsKernel {
  StepState* state;
  /// The gradients that the pass adds to, if it accumulates. Those that an update has used start
  /// again from zero.
  Matrix sums;

  struct Clear {
    const StepState* state;
    float* sums;

    TENURE_HOST_DEVICE auto operator()(std::int64_t /*row*/) const {
      return [this, keeps = state->has_gradients](std::int64_t index) {
        if (!keeps) sums[index] = 0;
      };
    }
  };

  TENURE_HOST_DEVICE auto operator()(std::int64_t /*row*/) const {
    return [this](std::int64_t /*column*/) { state->has_gradients = true; };
  }
  void run(const auto& loop) const {
    if (sums) loop(sums.grid(), Clear{state, sums.floats()});
    loop(Grid{}, *this);
  }
};
TENURE_KERNEL(PrepareGradientsKernel);

/// Commits the pending running statistics if the step is applied, and discards them if not.
struct CommitStatisticsKernel {
  const StepState* state;
  Matrix values;
  Matrix pending;

  TENURE_HOST_DEVICE auto operator()(std::int64_t /*row*/) const {
    const bool applies = state->applies;
    return [from = (applies ? pending : values).floats(),
            to = (applies ? values : pending).floats()](std::int64_t index) {
      to[index] = from[index];
    };
  }
  void run(const auto& loop) const { loop(values.grid(), *this); }
};
TENURE_KERNEL(CommitStatisticsKernel);

}  // namespace tenure::detail
