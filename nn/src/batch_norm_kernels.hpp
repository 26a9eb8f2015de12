// Batch norm's kernels, and its jobs for column_sums.hpp.
#pragma once

#include <cmath>
#include <cstdint>

#include "sum_jobs.hpp"
#include "tensor/src/bad_index.hpp"

namespace tenure::detail {

/// Batch norm's part in an `ActivateKernel`, with the batch's statistics or the running ones.
struct Normalise {
  float* means;
  float* variances;
  float epsilon;
  const float* scales;
  const float* biases;

  [[nodiscard]] TENURE_HOST_DEVICE float inverse_deviation(std::int64_t column) const {
    return 1 / std::sqrt(variances[column] + epsilon);
  }
  [[nodiscard]] TENURE_HOST_DEVICE float standardised(float x, std::int64_t column) const {
    return (x - means[column]) * inverse_deviation(column);
  }
  TENURE_HOST_DEVICE float operator()(float x, std::int64_t column) const {
    return (standardised(x, column) * scales[column]) + biases[column];
  }
};

/// Measures from the first row, so that a large mean costs the variance no digits.
struct StatisticsJob {
  Matrix inputs;
  Normalise batch;
  float* running_means;
  float* running_variances;
  double momentum;
  int* bad_input;

  [[nodiscard]] TENURE_HOST_DEVICE auto terms(std::int64_t column) const {
    return [this, column, origin = double{inputs.row(0)[column]}](std::int64_t row) {
      const double distance = inputs.row(row)[column] - origin;
      return Sums{distance, distance * distance};
    };
  }

  TENURE_HOST_DEVICE void finish(std::int64_t column, Sums sums) const {
    const auto rows = static_cast<double>(inputs.rows);
    const double mean = inputs.row(0)[column] + (sums.first / rows);
    const double squares = std::fabs(sums.second - (sums.first * sums.first / rows));
    batch.means[column] = static_cast<float>(mean);
    batch.variances[column] = static_cast<float>(squares / rows);
    follow(running_means[column], mean);
    follow(running_variances[column], squares / (rows - 1));
    // An infinite variance gives finite outputs, so the loss would not tell.
    if (!std::isfinite(batch.variances[column]) || !std::isfinite(running_variances[column])) {
      raise_flag(*bad_input);
    }
  }

  TENURE_HOST_DEVICE void follow(float& running, double value) const {
    running = static_cast<float>(((1 - momentum) * running) + (momentum * value));
  }
};

/// Sums the gradient, and its product with the standardised inputs.
struct NormGradientJob {
  Matrix inputs;
  Matrix gradient;
  Normalise normalise;
  GradientVector scale;
  GradientVector bias;
  /// Two rows, for the two sums times `share`.
  Matrix corrections;
  /// What each row counts in the statistics: nothing, if they are the running ones.
  double share;

  [[nodiscard]] TENURE_HOST_DEVICE auto terms(std::int64_t column) const {
    return [this, column, mean = normalise.means[column]](std::int64_t row) {
      const double slope = gradient.row(row)[column];
      return Sums{slope, slope * (inputs.row(row)[column] - mean)};
    };
  }

  TENURE_HOST_DEVICE void finish(std::int64_t column, Sums sums) const {
    const double product = sums.second * normalise.inverse_deviation(column);
    bias.take(column, sums.first);
    scale.take(column, product);
    corrections.floats(0)[column] = static_cast<float>(share * sums.first);
    corrections.floats(1)[column] = static_cast<float>(share * product);
  }
};

/// The gradient of the inputs, once the job has run.
struct NormBackwardKernel {
  NormGradientJob job;
  Matrix to;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [norm = job.normalise, x = job.inputs.row(row), dz = job.gradient.row(row),
            by_mean = job.corrections.floats(0), by_variance = job.corrections.floats(1),
            dx = to.row(row)](std::int64_t column) {
      const float correction =
          by_mean[column] + (by_variance[column] * norm.standardised(x[column], column));
      dx.set(column,
             (dz[column] - correction) * norm.scales[column] * norm.inverse_deviation(column));
    };
  }
  void run(const auto& loop) const { loop(to.grid(), *this); }
};

}  // namespace tenure::detail
