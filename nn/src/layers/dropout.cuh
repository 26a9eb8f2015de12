#pragma once

#include "layers/dropout_draws.hpp"
#include "narrow/device/kept.cuh"

namespace tenure::detail {

/// Dropout in a narrow kernel.
template <int kWidth>
class TileDropout {
 public:
  /// `earlier` is the sum of the widths of the dropouts before this one.
  template <class Block>
  TENURE_DEVICE TileDropout(const Block& block, float probability, int earlier)
      : gain_(1 / (1 - probability)) {
    const auto& arguments = block.arguments;
    const std::uint64_t key = *arguments.random_key;
    const std::uint32_t least = least_kept_draw(probability);
    each_pair<Bf16Tile<kWidth>>([&](int pair) {
      const std::int64_t first = (earlier * arguments.all_rows) +
                                 ((arguments.first_row + block.row(half_of(pair))) * kWidth) +
                                 column_of(0);
#pragma unroll
      for (int side = 0; side < 2; ++side) {
        if (is_inside<kWidth>(pair, side) && is_kept(key, first + ((pair / 2 * 8) + side), least))
          stays_.set(pair, 0xFFFFU << (16 * side));
      }
    });
  }

  /// Serves both passes.
  template <class To, class From>
  [[nodiscard]] TENURE_DEVICE To apply(const From& tile) const {
    return make_tile<To>([&](int pair) {
      constexpr Bits kOnes = 0x3F80'3F80;
      if constexpr (kIsBf16<From>) {
        return unpack(multiply_add(tile.at[pair], stays_.get(pair) & kOnes, 0)) * twice(gain_);
      } else {
        return tile.at[pair] * unpack(stays_.get(pair) & kOnes) * twice(gain_);
      }
    });
  }

 private:
  float gain_;
  CellMask<kWidth> stays_;
};

}  // namespace tenure::detail
