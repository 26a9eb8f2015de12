// Products by one warp, with mma.sync. products.cuh says what they compute.
#pragma once

#include "narrow/device/shared_memory.cuh"

namespace tenure::detail::mma {

/// Adds a 16 by 16 matrix times a 16 by 8 one to two pairs.
TENURE_DEVICE void add_product(float2* sums, const Bits* left, Bits upper, Bits lower) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0].x), "+f"(sums[0].y), "+f"(sums[1].x), "+f"(sums[1].y)
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(upper), "r"(lower));
}

/// Four cores, whose 32 rows the lanes point to.
template <bool kIsTransposed>
TENURE_DEVICE Bf16Tile<kSquare> load_cores(unsigned row) {
  Bf16Tile<kSquare> square;
  if constexpr (kIsTransposed) {  // NOLINT(bugprone-branch-clone): the instructions differ.
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(square.at[0]), "=r"(square.at[1]), "=r"(square.at[2]), "=r"(square.at[3])
                 : "r"(row)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(square.at[0]), "=r"(square.at[1]), "=r"(square.at[2]), "=r"(square.at[3])
                 : "r"(row)
                 : "memory");
  }
  return square;
}

/// An operand's first square. Pairs 0 and 1 are the first half of the sum.
template <class Operand>
TENURE_DEVICE Bf16Tile<kSquare> load_square(Operand operand) {
  return load_cores<Operand::kIsTransposed>(operand.base + operand.offset + (lane() % 8 * 16) +
                                            (lane() / 8 % 2 * Operand::kOuterBytes) +
                                            (lane() / 16 * Operand::kInnerBytes));
}

/// A tile's square with its columns as the rows. It is slower than `load_square`.
template <class Tile>
TENURE_DEVICE Bf16Tile<kSquare> transposed_square(const Tile& tile, int square) {
  Bf16Tile<kSquare> result;
#pragma unroll
  for (int pair = 0; pair < 4; ++pair) {
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;"
                 : "=r"(result.at[pair])
                 : "r"(tile.bits((4 * square) + (pair % 2 * 2) + (pair / 2))));
  }
  return result;
}

TENURE_DEVICE void add_square(float2* sums, const Bits* left, const Bf16Tile<kSquare>& right) {
  add_product(sums, left, right.at[0], right.at[2]);
  add_product(sums + 2, left, right.at[1], right.at[3]);
}

template <int kColumns, int kLength, class Right>
TENURE_DEVICE FloatTile<kColumns> tile_times(const Bf16Tile<kLength>& left, Right right) {
  FloatTile<kColumns> sums{};
#pragma unroll
  for (int inner = 0; inner < squares_in(kLength); ++inner) {
#pragma unroll
    for (int outer = 0; outer < squares_in(kColumns); ++outer) {
      add_square(&sums.at[4 * outer], &left.at[4 * inner], load_square(right.from(outer, inner)));
    }
  }
  return sums;
}

template <int kSteps, int kStepBytes, int kColumns, int kDown, class Operand>
TENURE_DEVICE void add_shared_times(FloatTile<kColumns> (&sums)[kDown], Operand left,
                                    Operand right) {
  left = left.moved(static_cast<int>(threadIdx.x / 32 % 4));
#pragma unroll 2
  for (int step = 0; step < kSteps; ++step) {
    Bf16Tile<kSquare> own[kDown];
#pragma unroll
    for (int down = 0; down < kDown; ++down) own[down] = load_square(left.from(4 * down, 0));
#pragma unroll
    for (int outer = 0; outer < squares_in(kColumns); ++outer) {
      const Bf16Tile<kSquare> square = load_square(right.from(outer, 0));
#pragma unroll
      for (int down = 0; down < kDown; ++down)
        add_square(&sums[down].at[4 * outer], own[down].at, square);
    }
    left.base += kStepBytes;
    right.base += kStepBytes;
  }
}

}  // namespace tenure::detail::mma
