// The sums that training needs. column_sums.hpp says what a job is.
#pragma once

#include <cstdint>

#include <tenure/internal/kernel.hpp>

#include "column_sums.hpp"
#include "matrix.hpp"

namespace tenure::detail {

/// The gradient of a vector of parameters. It has no data if they are not trained.
struct GradientVector {
  float* data;
  bool accumulates;

  TENURE_HOST_DEVICE void take(std::int64_t column, double sum) const {
    if (data != nullptr) data[column] = static_cast<float>(accumulates ? data[column] + sum : sum);
  }
};

struct BiasGradientJob {
  Matrix gradient;
  GradientVector bias;

  [[nodiscard]] TENURE_HOST_DEVICE ChunkOf<Sums> sum_run(std::int64_t index, Run run) const {
    return run.sum([&](std::int64_t row, Chunk& sums, Chunk& /*unused*/) {
      sums += gradient.row(row).chunk(index);
    });
  }
  TENURE_HOST_DEVICE void finish(std::int64_t column, Sums sums) const {
    bias.take(column, sums.first);
  }
};
TENURE_KERNEL(ColumnSumsKernel<BiasGradientJob>);

struct SquaresJob {
  Matrix values;
  double* squares;

  [[nodiscard]] TENURE_HOST_DEVICE auto terms(std::int64_t column) const {
    return [this, column](std::int64_t row) {
      const double value = values.floats(row)[column];
      return Sums{value * value};
    };
  }
  TENURE_HOST_DEVICE void finish(std::int64_t column, Sums sums) const {
    squares[column] = sums.first;
  }
};
TENURE_KERNEL(ColumnSumsKernel<SquaresJob>);

}  // namespace tenure::detail
