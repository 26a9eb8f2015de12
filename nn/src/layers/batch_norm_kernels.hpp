// Batch norm's kernels, and its jobs for column_sums.hpp.
#pragma once

#include <cmath>
#include <cstdint>

#include <tenure/internal/bad_index.hpp>
#include <tenure/internal/real.hpp>

#include "runtime/sum_jobs.hpp"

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

/// Sums down the columns that the ranks add up: two for each column, and then the count of rows.
/// It has no data in a session that trains alone.
struct JointSums {
  double* data = nullptr;
  /// What this rank's sums are multiplied by.
  double weight = 0;

  TENURE_HOST_DEVICE void set(std::int64_t column, Sums sums) const {
    data[2 * column] = weighted(weight, sums.first);
    data[(2 * column) + 1] = weighted(weight, sums.second);
  }
  TENURE_HOST_DEVICE Sums operator[](std::int64_t column) const {
    return {data[2 * column], data[(2 * column) + 1]};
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
  JointSums joint;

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
    if (joint.data == nullptr) {
      settle(column, mean, squares, rows);
      return;
    }
    // The ranks have no origin in common, but doubles have digits to spare for floats.
    joint.set(column, {rows * mean, squares + (rows * mean * mean)});
    if (column == 0) joint.set(inputs.columns, {rows});
  }

  TENURE_HOST_DEVICE void settle(std::int64_t column, double mean, double squares,
                                 double rows) const {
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

/// Finishes the job, once the ranks have added up their sums.
struct JointStatisticsKernel {
  StatisticsJob job;

  TENURE_HOST_DEVICE auto operator()(std::int64_t /*row*/) const {
    return [this, rows = job.joint[job.inputs.columns].first](std::int64_t column) {
      const Sums all = job.joint[column];
      const double mean = all.first / rows;
      job.settle(column, mean, std::fabs(all.second - (rows * mean * mean)), rows);
    };
  }
  void run(const auto& loop) const { loop(Grid{1, job.inputs.columns}, *this); }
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
  JointSums joint;

  [[nodiscard]] TENURE_HOST_DEVICE auto terms(std::int64_t column) const {
    return [this, column, mean = normalise.means[column]](std::int64_t row) {
      const double derivative = gradient.row(row)[column];
      return Sums{derivative, derivative * (inputs.row(row)[column] - mean)};
    };
  }

  TENURE_HOST_DEVICE void finish(std::int64_t column, Sums sums) const {
    const double product = sums.second * normalise.inverse_deviation(column);
    bias.take(column, sums.first);
    scale.take(column, product);
    if (joint.data != nullptr) joint.set(column, {sums.first, product});
    correct(column, {sums.first, product}, share);
  }

  TENURE_HOST_DEVICE void correct(std::int64_t column, Sums sums, double factor) const {
    corrections.floats(0)[column] = static_cast<float>(factor * sums.first);
    corrections.floats(1)[column] = static_cast<float>(factor * sums.second);
  }
};

/// Replaces the job's corrections by those of all ranks. This rank's gradients are yet to be
/// multiplied by its weight, so they are divided by it.
struct JointCorrectionsKernel {
  NormGradientJob job;
  JointSums statistics;

  TENURE_HOST_DEVICE auto operator()(std::int64_t /*row*/) const {
    const double divisor = job.joint.weight * statistics[job.inputs.columns].first;
    return [this, factor = divisor == 0 ? 0 : 1 / divisor](std::int64_t column) {
      job.correct(column, job.joint[column], factor);
    };
  }
  void run(const auto& loop) const { loop(Grid{1, job.inputs.columns}, *this); }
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
