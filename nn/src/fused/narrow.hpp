// The path for narrow networks in bf16. A block keeps all weights in shared memory, and takes one
// tile of rows after another through forward, loss and backward there. Its warps keep the weights'
// gradients in registers meanwhile. A second kernel adds up the blocks' gradients, and updates.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "job.hpp"

namespace tenure::detail {

/// What a kernel is compiled for. Address arithmetic that is left to run time costs more than the
/// products, so every hidden layer is padded to one width.
struct NarrowShape {
  int width;
  int tile_rows;

  [[nodiscard]] TENURE_HOST_DEVICE constexpr int threads() const { return 2 * width; }

  friend bool operator==(const NarrowShape&, const NarrowShape&) = default;
};

/// The best first. Those with fewer rows leave room for more layers.
inline constexpr std::array kNarrowShapes{NarrowShape{64, 64}, NarrowShape{64, 32},
                                          NarrowShape{128, 64}, NarrowShape{128, 32}};

/// The threads of each kernel that a multiprocessor has registers for.
constexpr int resident_threads(bool trains) { return trains ? 256 : 512; }

/// How a block is set up. Every `_at` counts bytes of shared memory.
struct NarrowLayout {
  static constexpr int kMaxWidth = 128;
  /// The weights' gradients are cut into square *gradient_tiles* of this side.
  static constexpr int kSide = 32;
  static constexpr int kGradientTileSize = kSide * kSide;
  /// A warp has registers for so many. Further ones are added up in device memory.
  static constexpr int kGradientTilesPerWarp = 5;

  /// Of bfloat16 rows, in bytes. The 16 more keep eight rows in different banks.
  TENURE_HOST_DEVICE static constexpr int pitch_of(int padded_width) {
    return (2 * padded_width) + 16;
  }

  struct Layer {
    int input_pitch;
    int output_pitch;
    int weights_at;
    int bias_at;
    int inputs_at;
    /// The activation's derivatives, unless it is ReLU; and then the gradient of its sums.
    int derivatives_at;
    int first_gradient_tile;
  };

  NarrowShape shape;
  int blocks;
  Layer layers[kMaxFusedLayers];
  /// Of the last layer, again. At a fixed place they cost no load.
  Layer last;
  int outputs;
  /// To 32 and to 16.
  int padded_inputs;
  int padded_outputs;

  /// The floats that are on their way in, with each thread's 16 bytes beside the next thread's.
  int arriving_inputs_at;
  int arriving_targets_at;
  /// Float rows, 4 longer than `padded_outputs`.
  int outputs_at;
  int gradient_table_at;
  int bias_sums_at;
  int shared_bytes;
  /// The GPU's limit.
  int most_shared_bytes;

  int gradient_tiles;
  bool has_bias_gradients;
  /// The floats that each block leaves: its gradient_tiles, and then each layer's bias gradient.
  int partial_size;
};

/// Nothing if the chain has no hidden layer, or is too wide, or too deep for shared memory.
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
