// A thin product's operands in shared memory, and a warp's product of them at each precision.
#pragma once

#include "narrow/device/mma.cuh"
#include "runtime/matrix.hpp"

namespace tenure::detail {

/// A warp multiplies so many bytes along the sum at a time.
inline constexpr int kDepthBytes = 32;

/// `kSide` places along the result's side, by `kDepth` along the sum. Its *lines* are pieces of a
/// matrix's rows, which run along the sum unless `kIsTransposed`.
template <class T, int kSide, int kDepth, bool kIsTransposed>
class SharedTile {
 public:
  /// Starts to copy it. What lies outside the matrix is zero.
  template <int kThreads, bool kThroughL1>
  TENURE_DEVICE void fetch(const Matrix& matrix, int side, int depth) {
    constexpr int kAcross = kLength / kVector;
    constexpr int kAtOnce = kThreads / kAcross;
    const auto line = static_cast<int>(threadIdx.x % kThreads / kAcross);
    const auto place = static_cast<int>(threadIdx.x % kAcross * kVector);
    const auto pitch = static_cast<int>(matrix.pitch);
    const int row = (kIsTransposed ? depth : side) + line;
    const int column = (kIsTransposed ? side : depth) + place;
    const int cells = max(0, min(static_cast<int>(matrix.columns) - column, kVector));
    const T* from = static_cast<const T*>(matrix.data) + (std::int64_t{row} * pitch) + column;
    const unsigned to = address_of(line, place);
#pragma unroll
    for (int below = 0; below < kLines; below += kAtOnce, from += kAtOnce * pitch) {
      copy_async<kThroughL1>(to + (below * sizeof(cells_[0])), from,
                             row + below < static_cast<int>(matrix.rows) ? cells * sizeof(T) : 0);
    }
  }

  [[nodiscard]] TENURE_DEVICE float operator()(int side, int depth) const {
    return kIsTransposed ? cells_[depth][side] : cells_[side][depth];
  }

  /// 16 places along the side by `kDepthBytes`, as mma.sync takes them.
  [[nodiscard]] TENURE_DEVICE Bf16Tile<kSquare> square(int side, int depth) const {
    if constexpr (!kIsTransposed) {
      return mma::load_cores<false>(
          address_of(side + (lane() % 16), depth + (lane() / 16 * kVector)));
    } else if constexpr (sizeof(T) == 2) {
      return mma::load_cores<true>(
          address_of(depth + (lane() / 16 * 8) + (lane() % 8), side + (lane() & 8)));
    } else {
      Bf16Tile<kSquare> words;
#pragma unroll
      for (int word = 0; word < 4; ++word) {
        words.at[word] = __float_as_uint(
            (*this)(side + row_in_tile(half_of(word)), depth + (word / 2 * 4) + (lane() % 4)));
      }
      return words;
    }
  }

 private:
  static constexpr int kVector = 16 / sizeof(T);
  static constexpr int kLines = kIsTransposed ? kDepth : kSide;
  static constexpr int kLength = kIsTransposed ? kSide : kDepth;

  [[nodiscard]] TENURE_DEVICE unsigned address_of(int line, int place) const {
    return static_cast<unsigned>(__cvta_generic_to_shared(&cells_[line][place]));
  }

  /// The padding keeps a warp's reads in different banks.
  alignas(16) T cells_[kLines][kLength + (kIsTransposed ? 8 : kVector)];
};

TENURE_DEVICE Bf16Tile<kSquare> rounded_to_tf32(Bf16Tile<kSquare> words) {
#pragma unroll
  for (Bits& word : words.at)  // NOLINT(misc-const-correctness): the instruction writes it.
    asm("cvt.rna.tf32.f32 %0, %0;" : "+r"(word));
  return words;
}

TENURE_DEVICE void add_tf32_product(float2* sums, const Bits* left, Bits upper, Bits lower) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0].x), "+f"(sums[0].y), "+f"(sums[1].x), "+f"(sums[1].y)
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(upper), "r"(lower));
}

/// A warp's part of the result: 32 by 32 cells, from this row and column of a block's.
template <Precision kPrecision>
struct WarpSums {
  static constexpr int kDown = 2;
  using Tile = FloatTile<2 * kSquare>;

  int row;
  int column;
  Tile tiles[kDown] = {};

  /// Takes `kDepthBytes` of each operand.
  template <class Left, class Right>
  TENURE_DEVICE void add(const Left& left, const Right& right, int depth) {
    if constexpr (kPrecision == Precision::fp32) {
#pragma unroll
      for (int step = 0; step < kDepthBytes / 4; ++step) add_floats(left, right, depth + step);
    } else {
      const Bf16Tile<kSquare> across[] = {operand(right, column, depth),
                                          operand(right, column + kSquare, depth)};
#pragma unroll
      for (int down = 0; down < kDown; ++down) {
        const Bf16Tile<kSquare> own = operand(left, row + (down * kSquare), depth);
        add_square(&tiles[down].at[0], own, across[0]);
        add_square(&tiles[down].at[4], own, across[1]);
      }
    }
  }

  /// Writes each pair to `place_of(row, column)`.
  template <class PlaceOf>
  TENURE_DEVICE void store(const PlaceOf& place_of) const {
#pragma unroll
    for (int down = 0; down < kDown; ++down) {
      each_pair<Tile>([&](int pair) {
        float* place =
            place_of(row + (down * kSquare) + row_in_tile(half_of(pair)), column + column_of(pair));
        *reinterpret_cast<float2*>(place) = tiles[down].at[pair];
      });
    }
  }

 private:
  template <class Operand>
  TENURE_DEVICE static Bf16Tile<kSquare> operand(const Operand& tile, int side, int depth) {
    const Bf16Tile<kSquare> words = tile.square(side, depth);
    return kPrecision == Precision::tf32 ? rounded_to_tf32(words) : words;
  }

  TENURE_DEVICE static void add_square(float2* sums, const Bf16Tile<kSquare>& left,
                                       const Bf16Tile<kSquare>& right) {
    if constexpr (kPrecision == Precision::tf32) {
      add_tf32_product(sums, left.at, right.at[0], right.at[2]);
      add_tf32_product(sums + 2, left.at, right.at[1], right.at[3]);
    } else {
      mma::add_square(sums, left.at, right);
    }
  }

  template <class Left, class Right>
  TENURE_DEVICE void add_floats(const Left& left, const Right& right, int depth) {
#pragma unroll
    for (int down = 0; down < kDown; ++down) {
      each_pair<Tile>([&](int pair) {
        const float factor = left(row + (down * kSquare) + row_in_tile(half_of(pair)), depth);
        float2& sums = tiles[down].at[pair];
        sums.x += factor * right(column + column_of(pair), depth);
        sums.y += factor * right(column + column_of(pair) + 1, depth);
      });
    }
  }
};

}  // namespace tenure::detail
