#pragma once

#include <cmath>

#include <tenure/internal/random.hpp>

#include "narrow/device/kept.cuh"

namespace tenure::detail {

/// Dropout in a narrow kernel, with the draws of `DropoutKernel`.
template <int kWidth>
class TileDropout {
 public:
  /// `earlier` is the sum of the widths of the dropouts before this one.
  template <class Block>
  TENURE_DEVICE TileDropout(const Block& block, float probability, int earlier)
      : gain_(1 / (1 - probability)) {
    const auto& arguments = block.arguments;
    const std::uint64_t key = *arguments.random_key;
    // `random_unit<float>` is the top 24 bits.
    const auto least = static_cast<std::uint32_t>(std::ceil(probability * 0x1p24F));
    each_pair<Bf16Tile<kWidth>>([&](int pair) {
      const std::int64_t first = (earlier * arguments.all_rows) +
                                 ((arguments.first_row + block.row(half_of(pair))) * kWidth) +
                                 column_of(0);
      const auto stays = [&](int side) {
        return is_inside<kWidth>(pair, side) &&
               static_cast<std::uint32_t>(random_bits(key, first + ((pair / 2 * 8) + side)) >>
                                          40) >= least;
      };
      stays_.set(pair, (stays(0) ? 0xFFFF : 0) | (stays(1) ? 0xFFFF'0000 : 0));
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
