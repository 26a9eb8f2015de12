#pragma once

#include <tenure/internal/kernel.hpp>

#include "places.hpp"
#include "runtime/matrix.hpp"

namespace tenure::detail {

/// Takes a weight gradient from the product of two stored matrices.
struct StoredGradientKernel {
  Matrix product;
  Matrix gradient;
  bool accumulates;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [from = product.floats(stored_column(static_cast<int>(row))), to = gradient.floats(row),
            adds = accumulates](std::int64_t column) {
      to[column] = from[stored_column(static_cast<int>(column))] + (adds ? to[column] : 0);
    };
  }
  void run(const auto& loop) const { loop(gradient.grid(), *this); }
};
TENURE_KERNEL(StoredGradientKernel);

}  // namespace tenure::detail
