// What the layers' lines need of a block, for one warp in a caller's kernel. It uses no shared
// memory, and reads the parameters through L1.
#pragma once

#include <cstdint>

#include "encodings/encoding.cuh"
#include "layers/dense.cuh"
#include "layers/layer_norm.cuh"
#include "layers/parallel.cuh"
#include "layers/scaling.cuh"
#include "narrow/device/mma.cuh"

namespace tenure::detail {

/// A warp's 32 rows. The first tile has those of the first two lanes of each quad.
template <class Tile>
struct TwoTiles {
  Tile of[2];
};

template <class Tile, class TileFor>
TENURE_DEVICE TwoTiles<Tile> two_tiles(const TileFor& tile_for) {
  return {{tile_for(0), tile_for(1)}};
}

/// The weights lie square by square, with 16 bytes for each lane.
template <class Block, DensePlaces kPlaces>
class PackedWeights {
 public:
  TENURE_DEVICE explicit PackedWeights(const Block& block)
      : own_(block.bytes + kPlaces.weights_at + (16 * lane())) {}

  /// As `SharedWeights::multiply`, but only forward. Each load serves both tiles.
  template <class Result, bool kIsBackward, int kLength, class Take>
  TENURE_DEVICE Result multiply(const TwoTiles<Bf16Tile<kLength>>& tiles, const Take& take) const {
    Result result;
#pragma unroll
    for (int outer = 0; outer < squares_in(kPlaces.outputs); ++outer) {
      FloatTile<kSquare> sums[2] = {};
#pragma unroll
      for (int inner = 0; inner < squares_in(kLength); ++inner) {
        const Bf16Tile<kSquare> weights = square((outer * squares_in(kLength)) + inner);
#pragma unroll
        for (int one = 0; one < 2; ++one)
          mma::add_square(sums[one].at, &tiles.of[one].at[4 * inner], weights);
      }
      each_pair<FloatTile<kSquare>>([&](int pair) {
#pragma unroll
        for (int one = 0; one < 2; ++one)
          take(result.of[one], (4 * outer) + pair, sums[one].at[pair]);
      });
    }
    return result;
  }

 private:
  [[nodiscard]] TENURE_DEVICE Bf16Tile<kSquare> square(int index) const {
    Bf16Tile<kSquare> words;
    // Were it not volatile, the compiler would try to keep all weights in registers across loops.
    asm volatile("ld.global.nc.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.at[0]), "=r"(words.at[1]), "=r"(words.at[2]), "=r"(words.at[3])
                 : "l"(__cvta_generic_to_global(own_ + (std::int64_t{512} * index))));
    return words;
  }

  const char* own_;
};

/// The number at a parameter's offset, if that is in a table, is `kTablesAt + 2 * offset` bytes on.
template <long long kTablesAt>
struct LoneWarp {
  template <DensePlaces kDense>
  using Weights = PackedWeights<LoneWarp, kDense>;

  const char* bytes;

  [[nodiscard]] TENURE_DEVICE const float* vector(int at) const {
    return reinterpret_cast<const float*>(bytes + at);
  }
  [[nodiscard]] TENURE_DEVICE const std::uint16_t* bf16_values(int offset) const {
    return reinterpret_cast<const std::uint16_t*>(bytes + (kTablesAt + (2LL * offset)));
  }
  TENURE_DEVICE static void share_vector(int /*at*/, int /*offset*/, int /*width*/) {}
  TENURE_DEVICE static unsigned stack() { return 0; }
  TENURE_DEVICE static bool is_real(int /*half*/) { return true; }
  TENURE_DEVICE static void require(bool /*condition*/) {}
};

template <class Tile>
TENURE_DEVICE TwoTiles<Tile> tiles_of_rows(const float* own_row) {
  OwnRow<Tile::kWidth> row;
#pragma unroll
  for (int column = 0; column < Tile::kWidth; ++column) row.at[column] = own_row[column];
  TwoTiles<Tile> tiles{};
  each_core<Tile>(row, [&](int core, const typename Tile::Pair(&of_lanes)[4]) {
#pragma unroll
    for (int own = 0; own < 4; ++own) tiles.of[own / 2].at[(2 * core) + (own % 2)] = of_lanes[own];
  });
  return tiles;
}

template <class Tile>
TENURE_DEVICE void write_rows(const TwoTiles<Tile>& tiles, float* own_row) {
  const auto row = row_from<Tile>([&](int core, int receiver) {
    return tiles.of[receiver / 2].at[(2 * core) + (receiver % 2)];
  });
#pragma unroll
  for (int column = 0; column < Tile::kWidth; ++column) own_row[column] = row.at[column];
}

}  // namespace tenure::detail
