// Adds up, in a fixed order, the partial gradients that a kernel's blocks have left.
#pragma once

#include "optimizers/step_kernels.hpp"
#include "weights_layout.hpp"

namespace tenure::detail {

struct PartialSums {
  static constexpr int kMaxParts = 64;

  /// One parameter: its gradient, where it starts in a partial gradient, and its rows.
  struct Part {
    float* gradient;
    int partial_offset;
    int size;
    int columns;
    int pitch;
  };

  /// In the order of their `partial_offset`.
  Part parts[kMaxParts] = {};
  int part_count = 0;
  const float* partials = nullptr;
  int partial_size = 0;
  int blocks = 0;
  bool accumulates = false;

  /// Null unless the kernel took a loss.
  const double* losses = nullptr;
  int loss_count = 0;
  float* mean_loss = nullptr;
  /// It follows the loss, unless its `state` is null.
  FinalizeStepKernel finalize{};

  /// Adds a part that follows the others in each partial gradient.
  void append(const Matrix& gradient) {
    const auto size = static_cast<int>(gradient.rows * gradient.pitch);
    parts[part_count++] = {gradient.floats(), partial_size, size,
                           static_cast<int>(gradient.columns), static_cast<int>(gradient.pitch)};
    partial_size += round_up<int>(size, kSlotAlignment);
  }
};

void launch_partial_sums(const PartialSums& sums, const Stream& stream);

}  // namespace tenure::detail
