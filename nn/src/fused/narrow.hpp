// The path for narrow networks in bf16. A block keeps all weights in shared memory, and takes one
// tile of rows after another through forward, loss and backward there. Its warps keep the weights'
// gradients in registers meanwhile. A second kernel adds up the blocks' gradients, and updates.
#pragma once

#include <cstdint>
#include <optional>

#include "job.hpp"
#include "memory/src/round_up.hpp"

namespace tenure::detail {

/// How a block is set up. Every `_at` counts bytes of shared memory.
struct NarrowLayout {
  static constexpr int kMaxWidth = 128;
  /// A warp works on squares of this side. Those of the weights' gradients are *patches*.
  static constexpr int kSide = 32;
  static constexpr int kPatchSize = kSide * kSide;
  /// A warp has registers for so many. Further ones are added up in device memory.
  static constexpr int kPatchesPerWarp = 5;
  static constexpr int kMaxThreads = 256;

  /// Of bfloat16 rows, in bytes. The 16 more keep eight rows in different banks.
  TENURE_HOST_DEVICE static constexpr int pitch_of(int width) {
    return (2 * round_up(width, kSide)) + 16;
  }
  /// Of the float outputs and targets, in floats.
  TENURE_HOST_DEVICE static constexpr int float_pitch_of(int width) {
    return round_up(width, 16) + 4;
  }

  struct Layer {
    int input_pitch;
    int output_pitch;
    int weights_at;
    int bias_at;
    int inputs_at;
    /// The activation's slopes, unless it is ReLU; and then the gradient of its sums.
    int slopes_at;
    int first_patch;
  };

  Layer layers[kMaxFusedLayers];
  int blocks;
  int threads;
  int tile_rows;
  int patches;

  int arrivals_at;
  int outputs_at;
  int targets_at;
  int labels_at;
  int source_rows_at;
  int patch_table_at;
  int bias_sums_at;
  int shared_bytes;

  /// The floats that each block leaves: its patches, and then each layer's bias gradient.
  int partial_size;
};

/// Nothing if the chain is too wide, or too deep for the GPU's shared memory.
std::optional<NarrowLayout> lay_out_narrow(const FusedJob& job, bool trains, const FusedGpu& gpu);

struct NarrowScratch {
  /// `blocks` times `partial_size`.
  float* partials = nullptr;
  /// One for each block.
  double* losses = nullptr;
};

void launch_narrow_step(const FusedJob& job, const NarrowLayout& layout,
                        const NarrowScratch& scratch, const Stream& stream);
void launch_narrow_forward(const FusedJob& job, const NarrowLayout& layout, const Stream& stream);

}  // namespace tenure::detail
