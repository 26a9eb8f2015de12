#pragma once

#include "narrow/device/mma.cuh"

namespace tenure::detail {

/// The gradient of a vector: sums down the columns of tiles, which each warp has in its stack.
/// A tensor core adds them up, 128 columns at a time, into a result whose column j is for square j.
template <class Block, SumPlaces kPlaces>
class TileColumnSums {
 public:
  TENURE_DEVICE explicit TileColumnSums(const Block& block) : block_(block) {
    for (int first = 0; first < kWidth; first += kAtOnce) {
      if (has_sums(first)) store_shared(address(block_.warp(), first), uint4{});
    }
  }

  /// The terms are rounded to bfloat16.
  template <class Tile>
  TENURE_DEVICE void add(const Tile& terms) const {
    add_squares([&](int square) { return mma::transposed_square(terms, square); });
  }
  /// The same for a tile that was just added to a `WeightGradient`, which may have it at hand.
  template <class Tile, class Gradient>
  TENURE_DEVICE void add(const Tile& terms, const Gradient& gradient) const {
    add_squares([&](int square) { return gradient.transposed_square(terms, square); });
  }

  /// Call it after a barrier.
  TENURE_DEVICE void write_gradient() const {
    const int first = kAtOnce * block_.warp();
    if (!has_sums(first)) return;
    float2 totals[2] = {};
#pragma unroll 1
    for (int warp = 0; warp < Block::kWarps; ++warp) {
      float2 sums[2];
      load_pairs(address(warp, first), sums);
      for (int half = 0; half < 2; ++half) totals[half] = totals[half] + sums[half];
    }
    float* own =
        block_.partial_gradient() + kPlaces.partial_offset + first + (kSquare * column_of(0));
    for (int half = 0; half < 2; ++half) {
      own[row_in_tile(half)] = totals[half].x;
      own[row_in_tile(half) + kSquare] = totals[half].y;
    }
  }

 private:
  static constexpr int kWidth = kPlaces.width;
  static constexpr int kAtOnce = 8 * kSquare;
  static_assert(kWidth <= 4 * kAtOnce);

  TENURE_DEVICE static bool has_sums(int first) {
    return first + (kSquare * column_of(0)) < kWidth;
  }
  TENURE_DEVICE static unsigned address(int warp, int first) {
    return Block::stack_of(warp) + kPlaces.sums_at + (4 * first) + (128 * (lane() % 4)) +
           (16 * (lane() / 4));
  }

  template <class Transposed>
  TENURE_DEVICE void add_squares(const Transposed& transposed) const {
#pragma unroll
    for (int first = 0; first < kWidth; first += kAtOnce) {
      float2 sums[2] = {};
      if (has_sums(first)) load_pairs(address(block_.warp(), first), sums);
#pragma unroll
      for (int square = 0; square < 8; ++square) {
        if (first + (square * kSquare) >= kWidth) break;
        constexpr Bits kOnes = 0x3F80'3F80;
        const Bits chosen = lane() / 4 == square ? kOnes : 0;
        mma::add_product(sums, transposed((first / kSquare) + square).at, chosen, chosen);
      }
      if (has_sums(first)) store_pairs(address(block_.warp(), first), sums);
    }
  }

  const Block& block_;
};

}  // namespace tenure::detail
