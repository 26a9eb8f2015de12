// The path for small batches, where launches cost more than arithmetic. One kernel does the whole
// step, with a grid-wide barrier after each layer. Its GEMMs are in float32 at any precision.
// Where CUDA refuses the cooperative launch, each phase is a launch, and gives the same bits.
#pragma once

#include "job.hpp"

namespace tenure::detail {

struct SmallScratch {
  static constexpr int kTileRows = 16;
  static constexpr int kMaxOutputs = 128;

  /// Each layer's inputs, with the row pitch that `pitch_for` gives.
  float* inputs[kMaxFusedLayers] = {};
  /// Each activation's derivatives. The backward pass overwrites them with the gradient of the
  /// pre-activations.
  float* derivatives[kMaxFusedLayers] = {};
  /// One loss for each row.
  double* losses = nullptr;
};

/// Tries an empty launch, since a refusal would spoil a caller's capture of a step.
[[nodiscard]] bool can_launch_together(const FusedGpu& gpu, const Stream& stream);

void launch_small_step(const FusedJob& job, const SmallScratch& scratch, const FusedGpu& gpu,
                       const Stream& stream);

}  // namespace tenure::detail
