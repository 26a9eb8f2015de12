// What a narrow kernel is told at each launch. NVRTC reads this file too.
#pragma once

#include <cstdint>

#include <tenure/tensor/detail/bad_index.hpp>

#include "data/shuffle.hpp"
#include "objectives/fused_loss.hpp"

namespace tenure::detail {

/// A matrix in global memory. The strides count elements.
struct GlobalRows {
  void* data = nullptr;
  std::int64_t pitch = 0;
  std::int64_t step = 1;
};

/// A kernel reads only the members that its variant needs.
struct NarrowArguments {
  std::int64_t rows = 0;
  /// Where the batch's rows are among the inputs and the targets.
  RowOrder order{RowRange{}};
  GlobalRows inputs;
  GlobalRows outputs;
  GlobalRows input_copy;
  GlobalRows output_gradient;
  GlobalRows input_gradient;

  /// The session's flat parameters, and their rounded copy.
  const float* values = nullptr;
  const void* bf16_values = nullptr;

  /// Floats, or one column of labels.
  GlobalRows targets;
  bool has_int64_labels = true;
  BadIndex* bad_label = nullptr;
  FusedLoss loss;
  /// One column, with the sum of the weights and then the count of their rows.
  GlobalRows row_weights;
  const double* weight_totals = nullptr;
  /// Null if all classes weigh alike.
  const float* class_weights = nullptr;

  int* bad_input = nullptr;
  /// For dropout: the pass's key, and `Shard::first` and `Shard::total`.
  const std::uint64_t* random_key = nullptr;
  std::int64_t first_row = 0;
  std::int64_t all_rows = 0;

  /// A partial gradient for each block, and a partial loss for each warp.
  float* partials = nullptr;
  double* losses = nullptr;
  /// Bfloat16 matrices of `rows` rows, one after another, for the GEMMs that follow the kernel.
  void* stored = nullptr;
  /// For the gradients of the grids' tables: their inputs in float32, and the gradient of their
  /// outputs in bfloat16. Both have a row for each column.
  GlobalRows grid_inputs;
  GlobalRows grid_gradients;
};

}  // namespace tenure::detail
