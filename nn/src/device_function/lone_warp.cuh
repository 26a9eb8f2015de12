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

/// The weights lie square by square, with 16 bytes for each lane.
template <class Block, DensePlaces kPlaces>
class PackedWeights {
 public:
  TENURE_DEVICE explicit PackedWeights(const Block& block)
      : own_(block.bytes + kPlaces.weights_at + (16 * lane())) {}

  /// As `SharedWeights::multiply`, but only forward.
  template <class Result, bool kIsBackward, int kLength, class Take>
  TENURE_DEVICE Result multiply(const Bf16Tile<kLength>& tile, const Take& take) const {
    Result result;
#pragma unroll
    for (int outer = 0; outer < squares_in(kPlaces.outputs); ++outer) {
      FloatTile<kSquare> sums{};
#pragma unroll
      for (int inner = 0; inner < squares_in(kLength); ++inner)
        mma::add_square(sums.at, &tile.at[4 * inner],
                        square((outer * squares_in(kLength)) + inner));
      each_pair<FloatTile<kSquare>>(
          [&](int pair) { take(result, (4 * outer) + pair, sums.at[pair]); });
    }
    return result;
  }

 private:
  [[nodiscard]] TENURE_DEVICE Bf16Tile<kSquare> square(int index) const {
    Bf16Tile<kSquare> words;
    // Were it not volatile, the compiler would try to keep all weights in registers across loops.
    asm volatile("ld.global.nc.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.at[0]), "=r"(words.at[1]), "=r"(words.at[2]), "=r"(words.at[3])
                 : "l"(__cvta_generic_to_global(own_ + (512 * index))));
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

/// Takes a warp's 32 rows through `layers(tile)`, as two tiles. The first has the rows of the first
/// two lanes of each quad.
template <class Inputs, class Outputs, class Layers>
TENURE_DEVICE void evaluate_rows(const float* inputs, float* outputs, const Layers& layers) {
  OwnRow<Inputs::kWidth> given;
#pragma unroll
  for (int column = 0; column < Inputs::kWidth; ++column) given.at[column] = inputs[column];
  Inputs tiles[2] = {};
  each_core<Inputs>(given, [&](int core, const typename Inputs::Pair(&of_lanes)[4]) {
#pragma unroll
    for (int own = 0; own < 4; ++own) tiles[own / 2].at[(2 * core) + (own % 2)] = of_lanes[own];
  });

  Outputs results[2] = {};
#pragma unroll 1
  for (int turn = 0; turn < 2; ++turn) {
    results[0] = results[1];
    results[1] = layers(tiles[0]);
    tiles[0] = tiles[1];
  }
  const auto row = row_from<Outputs>([&](int core, int receiver) {
    return results[receiver / 2].at[(2 * core) + (receiver % 2)];
  });
#pragma unroll
  for (int column = 0; column < Outputs::kWidth; ++column) outputs[column] = row.at[column];
}

}  // namespace tenure::detail
