// The path for small batches, where launches cost more than arithmetic. One kernel does the whole
// step, with a barrier across the GPU after each layer. It multiplies in float32 at any precision.
#pragma once

#include "job.hpp"

namespace tenure::detail {

struct SmallScratch {
  static constexpr int kTileRows = 16;
  static constexpr int kMaxOutputs = 128;

  /// Of each layer, with rows as `pitch_for` pads them.
  float* inputs[kMaxFusedLayers] = {};
  /// The activation's derivatives, and then the gradient of its sums.
  float* derivatives[kMaxFusedLayers] = {};
  /// One for each row.
  double* losses = nullptr;
};

/// Whether the kernel can take the step, and is likely to beat separate launches.
[[nodiscard]] bool suits_small_step(const FusedJob& job);

void launch_small_step(const FusedJob& job, const SmallScratch& scratch, const FusedGpu& gpu,
                       const Stream& stream);

}  // namespace tenure::detail
