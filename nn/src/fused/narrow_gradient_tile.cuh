// The 32 by 32 tiles that the narrow kernel cuts the weight gradients into.
#pragma once

#include "mma.cuh"
#include "narrow.hpp"
#include "training.cuh"

namespace tenure::detail {

using GradientAccumulator = mma::Accumulator<2, 2>;

/// The layer that a gradient tile belongs to, and the tile's position in its weight matrix.
struct GradientTile {
  int layer = 0;
  int first_output;
  int first_input;

  __device__ GradientTile(const FusedJob& job, const NarrowLayout& layout, int index) {
    while (layer + 1 < job.depth && layout.layers[layer + 1].first_gradient_tile <= index) ++layer;
    const int across = divide_up(job.layers[layer].inputs, NarrowLayout::kSide);
    const int within = index - layout.layers[layer].first_gradient_tile;
    first_output = within / across * NarrowLayout::kSide;
    first_input = within % across * NarrowLayout::kSide;
  }
};

/// Calls `visit(registers, stored)` for each four floats that this thread holds of a gradient tile.
/// In global memory a tile is eight parts, each with four floats from every lane in turn.
template <class Visit>
__device__ void each_float4(GradientAccumulator& gradient_tile, float* memory, const Visit& visit) {
#pragma unroll
  for (int part = 0; part < 8; ++part) {
    visit(&gradient_tile.blocks[part / 4][part / 2 % 2].cell(part % 2 * 2, 0),
          Floats<4>::in(row_at(memory, (part * kWarpSize) + mma::lane(), 4)));
  }
}

struct GradientTileCell {
  int output;
  int input;

  /// The position within a gradient tile of the float at `index` of its copy in global memory.
  __device__ static GradientTileCell at(int index) {
    const int part = index / (4 * kWarpSize);
    const int lane = index / 4 % kWarpSize;
    const int pair = (part % 2 * 2) + (index / 2 % 2);
    return {(part / 4 * mma::kSide) + mma::Block::row_of(pair, lane),
            (part / 2 % 2 * mma::kSide) + mma::Block::column_of(pair, lane) + (index % 2)};
  }
};

}  // namespace tenure::detail
