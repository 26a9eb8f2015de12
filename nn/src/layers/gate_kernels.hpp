// The kernels of a filter's gate, which has a column for each branch and a thread for each row.
#pragma once

#include <cmath>
#include <cstdint>

#include "runtime/matrix.hpp"

namespace tenure::detail {

struct SoftmaxKernel {
  Matrix logits;
  Matrix shares;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [count = shares.columns, z = logits.floats(row),
            share = shares.floats(row)](std::int64_t /*column*/) {
      float largest = z[0];
      for (std::int64_t index = 1; index < count; ++index) largest = std::fmax(largest, z[index]);
      float sum = 0;
      for (std::int64_t index = 0; index < count; ++index) {
        share[index] = std::exp(z[index] - largest);
        sum += share[index];
      }
      for (std::int64_t index = 0; index < count; ++index) share[index] /= sum;
    };
  }
  void run(const auto& loop) const { loop(Grid{shares.rows, 1}, *this); }
};

/// The gradient of one branch's share: that of the filter's outputs, times the branch's outputs.
struct ShareGradientKernel {
  Matrix gradient;
  Matrix branch;
  /// One column.
  Matrix to;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [this, row, dy = gradient.row(row), y = branch.row(row)](std::int64_t /*column*/) {
      double sum = 0;
      for (std::int64_t index = 0; index < branch.columns; ++index) sum += dy[index] * y[index];
      *to.floats(row) = static_cast<float>(sum);
    };
  }
  void run(const auto& loop) const { loop(to.grid(), *this); }
};

/// Turns the gradient of the shares into that of the logits, in place.
struct SoftmaxBackwardKernel {
  Matrix shares;
  Matrix gradient;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [count = shares.columns, share = shares.floats(row),
            derivative = gradient.floats(row)](std::int64_t /*column*/) {
      float mean = 0;
      for (std::int64_t index = 0; index < count; ++index) mean += share[index] * derivative[index];
      for (std::int64_t index = 0; index < count; ++index) {
        derivative[index] = share[index] * (derivative[index] - mean);
      }
    };
  }
  void run(const auto& loop) const { loop(Grid{shares.rows, 1}, *this); }
};

}  // namespace tenure::detail
