// Encodings in a narrow kernel. An encoder works on whole rows, so the lanes of a quad trade their
// cells: the first two take its upper row, and the others its lower one.
#pragma once

#include <cstdint>

#include "encodings/grid.hpp"
#include "narrow/device/quads.cuh"

namespace tenure::detail {

/// A grid's table in bfloat16. It takes an entry with one load.
struct Bf16Table {
  const std::uint16_t* numbers;

  struct Entry {
    Bits pairs[kMaxFeatures / 2];

    TENURE_DEVICE float operator[](int feature) const {
      return feature % 2 == 0 ? unpack(pairs[feature / 2]).x : unpack(pairs[feature / 2]).y;
    }
  };

  [[nodiscard]] TENURE_DEVICE Entry entry(std::uint32_t index, int features) const {
    if (features == 1) return {{__ldg(numbers + index)}};
    if (features == 2) return {{__ldg(reinterpret_cast<const Bits*>(numbers) + index)}};
    if (features == 4) {
      const uint2 words = __ldg(reinterpret_cast<const uint2*>(numbers) + index);
      return {{words.x, words.y}};
    }
    const uint4 words = __ldg(reinterpret_cast<const uint4*>(numbers) + index);
    return {{words.x, words.y, words.z, words.w}};
  }
};

/// The two lanes that have a row share a grid's corners.
TENURE_DEVICE CornerShare own_corners() { return {lane() % 2, 2}; }

template <class Tile>
TENURE_DEVICE OwnRow<Tile::kWidth> own_row(const Tile& tile) {
  return row_from<Tile>(
      [&](int core, int receiver) { return tile.at[(2 * core) + (receiver / 2)]; });
}

/// The tile of the lanes' rows. Those of a grid are partial sums.
template <class Tile, class Encoder>
TENURE_DEVICE Tile joined_rows(const OwnRow<Tile::kWidth>& row) {
  Tile tile{};
  each_core<FloatTile<Tile::kWidth>>(row, [&](int core, const float2(&of_lanes)[4]) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float2 first = of_lanes[half == 0 ? 0 : 2];
      tile.set((2 * core) + half, std::is_same_v<Encoder, GridEncoder<Bf16Table>>
                                      ? first + of_lanes[(2 * half) + 1]
                                      : first);
    }
  });
  return tile;
}

template <class Outputs, EncoderShape kShape, class Encoder, class Row>
TENURE_DEVICE Outputs encoded(const Encoder& encoder, const Row& inputs) {
  OwnRow<Outputs::kWidth> outputs;
#pragma unroll
  for (int part = 0; part < kShape.parts; ++part) {
    encoder.encode(part, &inputs.at[kShape.first_input(part)], [&](int index, float value) {
      outputs.at[(part * kShape.width) + index] = value;
    });
  }
  return joined_rows<Outputs, Encoder>(outputs);
}

template <class Inputs, EncoderShape kShape, class Encoder, class Row, class Gradient>
TENURE_DEVICE Inputs encoded_backward(const Encoder& encoder, const Row& inputs,
                                      const Gradient& of_outputs) {
  const auto gradient = own_row(of_outputs);
  // The shuffle hides that these are the same, or the compiler would keep all the forward pass's
  // loads.
  Row x;
#pragma unroll
  for (int input = 0; input < Inputs::kWidth; ++input)
    x.at[input] = __shfl_xor_sync(kAllLanes, inputs.at[input], 1);
  Row result;
#pragma unroll
  for (int part = 0; part < kShape.parts; ++part) {
    const int first = kShape.first_input(part);
#pragma unroll
    for (int axis = 0; axis < kShape.axes; ++axis) {
      result.at[first + axis] += gradient_along(encoder, kShape, part, axis, &x.at[first],
                                                [&](int column) { return gradient.at[column]; });
    }
  }
  return joined_rows<Inputs, Encoder>(result);
}

}  // namespace tenure::detail
