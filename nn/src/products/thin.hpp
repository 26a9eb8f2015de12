// Tenure's own matrix products, for *thin* layers: those whose time goes on memory or on launches,
// not on arithmetic. Unlike cuBLASLt's, they take any sizes at full speed, and end in a `Chain`.
#pragma once

#include <cstdint>

#include <tenure/memory/stream.hpp>

#include "runtime/chain.hpp"

namespace tenure::detail {

/// One block takes the whole of each sum over a layer's width.
inline constexpr int kMaxThinWidth = 4096;

/// A block's part of the result.
enum class ThinTile : std::uint8_t { side32, side64 };

constexpr int side_of(ThinTile tile) { return 32 << static_cast<int>(tile); }

constexpr std::int64_t tiles_in(Grid result, ThinTile tile) {
  const int bits = 5 + static_cast<int>(tile);
  return (((result.rows - 1) >> bits) + 1) * (((result.columns - 1) >> bits) + 1);
}

/// How many blocks a multiprocessor holds.
constexpr int resident_blocks(ThinTile tile) { return tile == ThinTile::side64 ? 4 : 2; }

/// `left` times a dense layer's weights or, in the forward pass, their transpose.
struct ThinProduct {
  Matrix left;
  Matrix weights;
  bool is_forward;
  Precision precision;
  ThinTile tile;
  int multiprocessors;
};

/// The gradients of a dense layer's weights and, unless that is absent, its bias.
struct ThinGradient {
  /// Of the layer's pre-activations.
  Matrix gradient;
  Matrix inputs;
  Matrix of_weights;
  Matrix of_bias;
  bool accumulates = false;
};

/// Those of a few layers, on as many rows. Each *part* of the batch gives results of its own.
struct ThinGradients {
  static constexpr int kMostLayers = 8;
  /// A part's rows must be a multiple of this.
  static constexpr int kRowsAtOnce = 128;

  ThinGradient layers[kMostLayers] = {};
  int count = 0;
  Precision precision;
  ThinTile tile;
  /// Of all the layers.
  int tiles = 0;
  int parts = 1;
  std::int64_t part_rows = 0;
  /// From one part's results to the next.
  std::int64_t part_floats = 0;
};

/// Readies the kernels, and returns the GPU's multiprocessors; or 0, if it or this build's code for
/// it is from before sm_80.
[[nodiscard]] int load_thin_products(Device gpu, Precision precision);

void launch_thin(const ThinProduct& product, const Chain& chain, const Stream& stream);
void launch_thin(const ThinGradients& gradients, const Stream& stream);

}  // namespace tenure::detail
