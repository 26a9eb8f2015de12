// What joins and parts the branches of a `Parallel` in a narrow kernel.
#pragma once

#include "narrow/device/tile.cuh"

namespace tenure::detail {

template <class To, class First, class Second>
TENURE_DEVICE To tile_sum(const First& first, const Second& second) {
  return make_tile<To>([&](int pair) { return first.get(pair) + second.get(pair); });
}

template <class To, class From>
TENURE_DEVICE To tile_scaled(const From& tile, float factor) {
  return make_tile<To>([&](int pair) { return tile.get(pair) * twice(factor); });
}

/// Column c of the result is column `kFirst + c` of the tile, or zero if that has none.
template <class To, int kFirst, class From>
TENURE_DEVICE To columns_from(const From& tile) {
  const auto cell = [&](int pair, int side) {
    // Lane q of a quad wants the column `wanted + 2 q`, from this core or the next.
    const int wanted = kFirst + (pair / 2 * 8) + side;
    const auto in_core = [&](int core) {
      const int source = (2 * core) + half_of(pair);
      if (source < 0 || source >= From::kPairs) return 0.0F;
      return (wanted & 1) == 0 ? tile.get(source).x : tile.get(source).y;
    };
    const int turn = (wanted & 7) / 2;
    if (turn == 0) return in_core(wanted >> 3);
    const float offered = lane() % 4 >= turn ? in_core(wanted >> 3) : in_core((wanted >> 3) + 1);
    return __shfl_sync(kAllLanes, offered, (lane() + turn) % 4, 4);
  };
  return make_tile<To>([&](int pair) { return float2{cell(pair, 0), cell(pair, 1)}; });
}

/// Two tiles side by side.
template <class To, class Left, class Right>
TENURE_DEVICE To concatenated(const Left& left, const Right& right) {
  const To moved = columns_from<To, -Left::kWidth>(right);
  return make_tile<To>([&](int pair) {
    const int first = pair / 2 * 8;
    if (first >= Left::kWidth) return moved.get(pair);
    return first + 8 <= Left::kWidth ? left.get(pair) : left.get(pair) + moved.get(pair);
  });
}

}  // namespace tenure::detail
