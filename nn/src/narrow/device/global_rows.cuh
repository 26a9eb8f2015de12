// Moves tiles between registers and matrices in global memory.
#pragma once

#include "narrow/arguments.hpp"
#include "narrow/device/tile.cuh"

namespace tenure::detail {

// Each type of element has a `Cell`, and a `Pair` of them.

struct FloatElement {
  using Cell = float;
  using Pair = float2;

  TENURE_DEVICE static Pair joined(Cell first, Cell second) { return {first, second}; }
  TENURE_DEVICE static float2 widened(Pair pair) { return pair; }
};

struct Bf16Element {
  using Cell = std::uint16_t;
  using Pair = Bits;

  TENURE_DEVICE static Pair joined(Cell first, Cell second) { return first | (Bits{second} << 16); }
  TENURE_DEVICE static float2 widened(Pair pair) { return unpack(pair); }
};

struct HalfElement : Bf16Element {
  TENURE_DEVICE static float2 widened(Pair pair) {
    float2 wide;
    asm("{.reg .f16 x, y; mov.b32 {x, y}, %2; cvt.f32.f16 %0, x; cvt.f32.f16 %1, y;}"
        : "=f"(wide.x), "=f"(wide.y)
        : "r"(pair));
    return wide;
  }
};

/// A thread's two rows of a matrix.
template <class Element>
class RowPointers {
 public:
  using Cell = typename Element::Cell;
  using Pair = typename Element::Pair;

  TENURE_DEVICE RowPointers(const GlobalRows& matrix, std::int64_t upper, std::int64_t lower)
      : rows_{first_cell(matrix, upper), first_cell(matrix, lower)},
        step_(matrix.step),
        has_pairs_(matrix.step == 1 && matrix.pitch % 2 == 0 &&
                   reinterpret_cast<std::uintptr_t>(matrix.data) % sizeof(Pair) == 0) {}

  template <class Tile>
  [[nodiscard]] TENURE_DEVICE Tile load() const {
    constexpr int kWidth = Tile::kWidth;
    if (kWidth % 2 == 0 && has_pairs_) {
      return make_tile<Tile>([&](int pair) {
        return Element::widened(is_inside<kWidth>(pair) ? whole(pair) : Pair{});
      });
    }
    return make_tile<Tile>([&](int pair) {
      return Element::widened(Element::joined(is_inside<kWidth>(pair, 0) ? cell(pair, 0) : 0,
                                              is_inside<kWidth>(pair, 1) ? cell(pair, 1) : 0));
    });
  }

  /// `is_real(half)` tells the rows that exist.
  template <class Tile, class IsReal>
  TENURE_DEVICE void store(const Tile& tile, const IsReal& is_real) const {
    const auto stores = [&](int pair, int side) {
      return is_real(half_of(pair)) && is_inside<Tile::kWidth>(pair, side);
    };
    if constexpr (std::is_same_v<Element, Bf16Element>) {  // Such a matrix has padded rows.
      each_pair<Tile>([&](int pair) {
        if (stores(pair, 0)) whole(pair) = tile.bits(pair);
      });
    } else if (Tile::kWidth % 2 == 0 && has_pairs_) {
      each_pair<Tile>([&](int pair) {
        if (stores(pair, 0)) whole(pair) = tile.get(pair);
      });
    } else {
      each_pair<Tile>([&](int pair) {
        if (stores(pair, 0)) cell(pair, 0) = tile.get(pair).x;
        if (stores(pair, 1)) cell(pair, 1) = tile.get(pair).y;
      });
    }
  }

 private:
  TENURE_DEVICE static Cell* first_cell(const GlobalRows& matrix, std::int64_t row) {
    return static_cast<Cell*>(matrix.data) + (row * matrix.pitch) + (column_of(0) * matrix.step);
  }
  [[nodiscard]] TENURE_DEVICE Pair& whole(int pair) const {
    return *reinterpret_cast<Pair*>(rows_[half_of(pair)] + (pair / 2 * 8));
  }
  [[nodiscard]] TENURE_DEVICE Cell& cell(int pair, int side) const {
    return rows_[half_of(pair)][((pair / 2 * 8) + side) * step_];
  }

  Cell* rows_[2];
  std::int64_t step_;
  bool has_pairs_;
};

/// Asks L2 for one row. Two lanes, 16 apart, share the work.
template <class Cell, int kWidth>
TENURE_DEVICE void prefetch_row(const GlobalRows& matrix, std::int64_t row) {
  constexpr int kCells = 64 / sizeof(Cell);
  const Cell* first = static_cast<const Cell*>(matrix.data) + (row * matrix.pitch);
  if (matrix.step != 1) return;
#pragma unroll
  for (int column = 0; column < kWidth; column += 2 * kCells) {
    const Cell* own = first + min(column + (lane() / 16 * kCells), kWidth - 1);
    asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(own)));
  }
}

}  // namespace tenure::detail
