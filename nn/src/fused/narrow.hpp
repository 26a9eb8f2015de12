// The fully fused bf16 path for narrow networks. A thread block keeps all weights in shared memory,
// and runs the forward pass, loss and backward pass on one tile of rows after another. Its warps
// accumulate the weight gradients in registers. A second kernel reduces the blocks' partial
// gradients, and applies the update.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "job.hpp"

namespace tenure::detail {

/// The sizes that a kernel is compiled for. Run-time address arithmetic costs more than the GEMMs,
/// so every hidden layer is padded to one compile-time width.
struct NarrowShape {
  int width;
  int tile_rows;

  [[nodiscard]] TENURE_HOST_DEVICE constexpr int threads() const { return 2 * width; }

  friend bool operator==(const NarrowShape&, const NarrowShape&) = default;
};

/// In order of preference. Those with fewer rows leave room for more layers.
inline constexpr std::array kNarrowShapes{NarrowShape{64, 64}, NarrowShape{64, 32},
                                          NarrowShape{128, 64}, NarrowShape{128, 32}};

/// How many threads of the training or inference kernel fit a multiprocessor's registers.
constexpr int resident_threads(bool trains) { return trains ? 256 : 512; }

/// The launch shape and shared-memory layout. Every `_at` is a byte offset in shared memory.
struct NarrowLayout {
  static constexpr int kMaxWidth = 128;
  /// The weight gradients are cut into square *gradient tiles* of this side.
  static constexpr int kSide = 32;
  static constexpr int kGradientTileSize = kSide * kSide;
  /// A warp keeps this many gradient tiles in registers. Others accumulate in global memory.
  static constexpr int kGradientTilesPerWarp = 5;

  /// The byte pitch of bfloat16 rows. The 16 bytes of padding put eight rows in different banks.
  TENURE_HOST_DEVICE static constexpr int pitch_of(int padded_width) {
    return (2 * padded_width) + 16;
  }

  struct Layer {
    int input_pitch;
    int output_pitch;
    int weights_at;
    int bias_at;
    int inputs_at;
    /// Holds the activation's derivatives, unless it is ReLU. The backward pass overwrites them
    /// with the gradient of the pre-activations.
    int derivatives_at;
    int first_gradient_tile;
  };

  NarrowShape shape;
  int blocks;
  Layer layers[kMaxFusedLayers];
  /// A copy of the last layer's entry. At a fixed offset, its fields cost no load.
  Layer last;
  int outputs;
  /// Inputs are padded to a multiple of 32, and outputs to one of 16.
  int padded_inputs;
  int padded_outputs;

  /// Staging buffers for asynchronous copies of floats. Adjacent threads own adjacent 16 bytes.
  int arriving_inputs_at;
  int arriving_targets_at;
  /// The network's outputs, as float rows with a pitch of `padded_outputs + 4`.
  int outputs_at;
  int gradient_table_at;
  int bias_sums_at;
  int shared_bytes;
  /// The GPU's limit on a block's shared memory.
  int most_shared_bytes;

  int gradient_tiles;
  bool has_bias_gradients;
  /// The floats in a block's partial gradient: its gradient tiles, then each layer's bias gradient.
  int partial_size;
};

/// Returns nullopt if the network has no hidden layer, is too wide, or does not fit shared memory.
std::optional<NarrowLayout> lay_out_narrow(const FusedJob& job, bool trains, const FusedGpu& gpu);

struct NarrowScratch {
  /// The partial gradients: `partial_size` floats for each block.
  float* partials = nullptr;
  /// One partial loss for each block.
  double* losses = nullptr;
};

void launch_narrow_step(const FusedJob& job, const NarrowLayout& layout,
                        const NarrowScratch& scratch, const Stream& stream);
/// Whether the current GPU can run them.
[[nodiscard]] bool has_narrow_kernels();

void launch_narrow_forward(const FusedJob& job, const NarrowLayout& layout, const Stream& stream);

}  // namespace tenure::detail
