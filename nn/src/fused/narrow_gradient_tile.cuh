// The gradient_tiles that the narrow kernel cuts the weights' gradients into.
#pragma once

#include "mma.cuh"
#include "narrow.hpp"
#include "training.cuh"

namespace tenure::detail {

using GradientAccumulator = mma::Accumulator<2, 2>;

/// Which weights a gradient_tile is of.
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

/// In device memory, a gradient_tile is eight parts, which hold two pairs of each thread in turn.
template <class Visit>
__device__ void each_part(GradientAccumulator& gradient_tile, float* memory, const Visit& visit) {
#pragma unroll
  for (int part = 0; part < 8; ++part) {
    visit(&gradient_tile.blocks[part / 4][part / 2 % 2].cell(part % 2 * 2, 0),
          Floats<4>::in(row_at(memory, (part * kWarpSize) + mma::lane(), 4)));
  }
}

struct GradientTileCell {
  int output;
  int input;

  /// Of the float at this index of a gradient_tile in device memory.
  __device__ static GradientTileCell at(int index) {
    const int part = index / (4 * kWarpSize);
    const int lane = index / 4 % kWarpSize;
    const int pair = (part % 2 * 2) + (index / 2 % 2);
    return {(part / 4 * mma::kSide) + mma::Block::row_of(pair, lane),
            (part / 2 % 2 * mma::kSide) + mma::Block::column_of(pair, lane) + (index % 2)};
  }
};

}  // namespace tenure::detail
