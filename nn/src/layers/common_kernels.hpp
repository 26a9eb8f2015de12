// The kernels that several layers use. <tenure/internal/kernel.hpp> says what a kernel is.
#pragma once

#include <cstdint>

#include <tenure/internal/kernel.hpp>

#include "runtime/matrix.hpp"

namespace tenure::detail {

/// Copies, or adds, a multiple of one matrix to another.
struct BlendKernel {
  Matrix from;
  Matrix to;
  bool adds = false;
  float factor = 1;
  /// Optional: a column with a factor for each row, which replaces `factor`.
  Matrix row_factors;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [x = from.row(row), y = to.row(row), keeps = adds,
            scale = row_factors ? row_factors.row(row)[0] : factor](std::int64_t column) {
      y.set(column, keeps ? y[column] + (scale * x[column]) : scale * x[column]);
    };
  }
  void run(const auto& loop) const { loop(to.grid(), *this); }
};
TENURE_KERNEL(BlendKernel);

}  // namespace tenure::detail
