// Adds up, in a fixed order, what the blocks of a narrow kernel have left.
#pragma once

#include "kernels.hpp"
#include "optimizers/step_kernels.hpp"
#include "places.hpp"

namespace tenure::detail {

struct PartialSums {
  /// One parameter: where it starts in a partial gradient and among the gradients, and its rows.
  struct Part {
    int partial_offset;
    int offset;
    int size;
    short columns;
    short pitch;
  };

  /// In the order of their `partial_offset`.
  Part parts[2 * NarrowKernels::kMaxLayers] = {};
  int part_count = 0;
  const float* partials = nullptr;
  int partial_size = 0;
  int blocks = 0;
  float* gradients = nullptr;
  bool accumulates = false;

  /// Null unless the kernel took a loss.
  const double* losses = nullptr;
  int loss_count = 0;
  float* mean_loss = nullptr;
  /// It follows the loss, unless its `state` is null.
  FinalizeStepKernel finalize{};
};

void launch_partial_sums(const PartialSums& sums, const Stream& stream);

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
