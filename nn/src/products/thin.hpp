// Tenure's own matrix products, for *thin* layers: those whose time goes on memory or on launches,
// not on arithmetic. Unlike cuBLASLt's, they take any sizes at full speed, and end in a `Chain`.
#pragma once

#include <cstdint>

#include "runtime/chain.hpp"

namespace tenure::detail {

/// One block takes the whole of each sum over a layer's width.
inline constexpr int kMaxThinWidth = 4096;

/// A block's part of the result.
enum class ThinTile : std::uint8_t { side32, side64 };

constexpr int side_of(ThinTile tile) { return 32 << static_cast<int>(tile); }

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

/// The gradients of a dense layer's weights and bias. Each *part* of the batch gives its own.
struct ThinGradient {
  /// A part's rows must be a multiple of this.
  static constexpr int kRowsAtOnce = 128;

  /// Of the layer's pre-activations.
  Matrix gradient;
  Matrix inputs;
  Precision precision;
  ThinTile tile;
  std::int64_t part_rows;
  /// The first part's results, and the floats from each to the next. The bias may be null.
  Matrix of_weights;
  float* of_bias = nullptr;
  std::int64_t part_floats = 0;
  bool accumulates = false;
};

/// The GPU's multiprocessors, or 0 if it or this build's code for it is from before sm_80.
[[nodiscard]] int multiprocessors_for_thin(Device gpu);

void launch_thin(const ThinProduct& product, const Chain& chain, const Stream& stream);
void launch_thin(const ThinGradient& gradient, const Stream& stream);

}  // namespace tenure::detail
