// The kernels that turn the terms of a loss into their weighted mean.
#pragma once

#include <cmath>
#include <cstdint>

#include <tenure/internal/bad_index.hpp>
#include <tenure/internal/kernel.hpp>
#include <tenure/internal/real.hpp>

#include "runtime/column_sums.hpp"
#include "runtime/matrix.hpp"

namespace tenure::detail {

/// Sums one column of weights, and counts the rows: a job for `ColumnSumsKernel`.
struct TotalWeightJob {
  Matrix weights;
  /// `Shard::counts`.
  bool counts;
  Sums* totals;

  [[nodiscard]] TENURE_HOST_DEVICE auto terms(std::int64_t /*column*/) const {
    return [this](std::int64_t row) { return Sums{*weights.floats(row), 1}; };
  }
  TENURE_HOST_DEVICE void finish(std::int64_t /*column*/, Sums sums) const {
    *totals = counts ? sums : Sums{};
  }
};
TENURE_KERNEL(ColumnSumsKernel<TotalWeightJob>);

/// Scales each row's terms and gradient, so that the sum of the terms is the mean loss. The weights
/// are scaled to a mean of 1 over all ranks, so the ranks can average by their counts of rows.
struct WeightRowsKernel {
  Matrix terms;
  /// Absent in evaluation.
  Matrix gradient;
  /// One column, with its `TotalWeightJob::totals`. Both are absent if all rows weigh alike.
  Matrix weights;
  const Sums* totals;
  /// Raised, unless null, if the weights make no mean.
  int* bad_input;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    double factor = 1 / (static_cast<double>(terms.rows) * static_cast<double>(terms.columns));
    if (weights) {
      const bool is_sound = totals->first > 0 && std::isfinite(totals->first);
      if (!is_sound && row == 0 && bad_input != nullptr) raise_flag(*bad_input);
      factor *= weighted<double>(*weights.floats(row), totals->second / totals->first);
    }
    return [this, row, scale = static_cast<float>(factor)](std::int64_t column) {
      const auto apply = [&](const Matrix& matrix) {
        if (column < matrix.columns)
          matrix.floats(row)[column] = weighted(scale, matrix.floats(row)[column]);
      };
      apply(terms);
      apply(gradient);
    };
  }
  void run(const auto& loop) const { loop((gradient ? gradient : terms).grid(), *this); }
};
TENURE_KERNEL(WeightRowsKernel);

}  // namespace tenure::detail
