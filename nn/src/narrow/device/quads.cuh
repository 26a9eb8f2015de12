// Between tiles, of whose rows each lane of a quad has a quarter, and rows that one lane has whole.
// A *core* is eight columns, which are a pair for each lane.
#pragma once

#include "narrow/device/tile.cuh"

namespace tenure::detail {

/// Its padding is zero.
template <int kWidth>
struct OwnRow {
  static constexpr int kCores = parts_of(kWidth, 8);
  float at[8 * kCores] = {};
};

TENURE_DEVICE Bits from_lane_across(Bits own, int gap) {
  return __shfl_xor_sync(kAllLanes, own, gap);
}
TENURE_DEVICE float2 from_lane_across(float2 own, int gap) {
  return {__shfl_xor_sync(kAllLanes, own.x, gap), __shfl_xor_sync(kAllLanes, own.y, gap)};
}

/// Item k of the quad's lane q becomes item q of its lane k.
template <class Pair>
TENURE_DEVICE void transpose_quad(Pair (&items)[4]) {
#pragma unroll
  for (int gap = 1; gap <= 2; gap *= 2) {
    const bool is_upper = (lane() & gap) != 0;
#pragma unroll
    for (int item = 0; item < 4; ++item) {
      if ((item & gap) != 0) continue;
      const Pair low = items[item];
      const Pair high = items[item + gap];
      const Pair received = from_lane_across(is_upper ? low : high, gap);
      items[item] = is_upper ? received : low;
      items[item + gap] = is_upper ? high : received;
    }
  }
}

/// `pair_for(core, receiver)` gives this lane's pair of the row that the lane `receiver` is to
/// have.
template <class Tile, class PairFor>
TENURE_DEVICE OwnRow<Tile::kWidth> row_from(const PairFor& pair_for) {
  OwnRow<Tile::kWidth> row;
#pragma unroll
  for (int core = 0; core < OwnRow<Tile::kWidth>::kCores; ++core) {
    typename Tile::Pair pairs[4] = {pair_for(core, 0), pair_for(core, 1), pair_for(core, 2),
                                    pair_for(core, 3)};
    transpose_quad(pairs);
#pragma unroll
    for (int pair = 0; pair < 4; ++pair) {
      const float2 cells = unpack(pairs[pair]);
      row.at[(8 * core) + (2 * pair)] = cells.x;
      row.at[(8 * core) + (2 * pair) + 1] = cells.y;
    }
  }
  return row;
}

/// Calls `take(core, of_lanes)` with this lane's pair of the row of each of the quad's lanes.
template <class Tile, class Take>
TENURE_DEVICE void each_core(const OwnRow<Tile::kWidth>& row, const Take& take) {
#pragma unroll
  for (int core = 0; core < OwnRow<Tile::kWidth>::kCores; ++core) {
    typename Tile::Pair pairs[4];
#pragma unroll
    for (int pair = 0; pair < 4; ++pair)
      pairs[pair] =
          Tile::pair_of({row.at[(8 * core) + (2 * pair)], row.at[(8 * core) + (2 * pair) + 1]});
    transpose_quad(pairs);
    take(core, pairs);
  }
}

}  // namespace tenure::detail
