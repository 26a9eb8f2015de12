// A thread block's walk through the batch, a tile for each warp at a time.
#pragma once

#include <tenure/internal/bad_index.hpp>
#include <tenure/internal/kernel_order.cuh>

#include "narrow/device/global_rows.cuh"
#include "narrow/device/weights.cuh"

namespace tenure::detail {

/// Rows past the batch's end repeat its last one, and have no gradient.
template <BlockPlaces kBlockPlaces>
class ThreadBlock {
 public:
  static constexpr BlockPlaces kPlaces = kBlockPlaces;
  static constexpr int kThreads = kPlaces.groups * kGroupThreads;
  static constexpr int kWarps = kThreads / 32;
  static constexpr int kRows = kWarps * kSquare;
  template <DensePlaces kDense>
  using Weights = SharedWeights<ThreadBlock, kDense>;

  TENURE_DEVICE explicit ThreadBlock(const NarrowArguments& given)
      : arguments(given),
        // The shuffle tells the compiler that all lanes agree.
        warp_(__shfl_sync(kAllLanes, static_cast<int>(threadIdx.x / 32), 0)),
        first_(std::int64_t{blockIdx.x} * kRows) {}

  [[nodiscard]] TENURE_DEVICE bool has_rows() const { return first_ < arguments.rows; }
  TENURE_DEVICE void advance() { first_ += stride(); }

  [[nodiscard]] TENURE_DEVICE int warp() const { return warp_; }
  [[nodiscard]] TENURE_DEVICE int group() const {
    return kPlaces.groups == 1 ? 0 : (warp_ >> 2) & 3;
  }
  [[nodiscard]] TENURE_DEVICE static unsigned stack_of(int warp) {
    return shared_base() + kPlaces.stacks_at + (warp * kPlaces.stack_bytes);
  }
  [[nodiscard]] TENURE_DEVICE unsigned stack() const { return stack_of(warp_); }
  [[nodiscard]] TENURE_DEVICE float* partial_gradient() const {
    return arguments.partials + (std::int64_t{blockIdx.x} * kPlaces.partial_size);
  }

  /// Copies parameters, with their padding. They are there after `publish_shared`.
  TENURE_DEVICE void share_vector(int at, int offset, int width) const {
    for (int column = static_cast<int>(threadIdx.x); column < padded_width(width);
         column += kThreads)
      shared_floats(at)[stored_column(column)] = arguments.values[offset + column];
  }
  [[nodiscard]] TENURE_DEVICE static const float* vector(int at) { return shared_floats(at); }
  [[nodiscard]] TENURE_DEVICE const std::uint16_t* bf16_values(int offset) const {
    return static_cast<const std::uint16_t*>(arguments.bf16_values) + offset;
  }

  /// The place in the batch of one of a thread's rows, and its place among the inputs and targets.
  [[nodiscard]] TENURE_DEVICE std::int64_t row(int half) const {
    return first_ + ((warp_ * kSquare) + row_in_tile(half));
  }
  [[nodiscard]] TENURE_DEVICE std::int64_t source_row(int half) const {
    return __shfl_sync(kAllLanes, source_, row_in_tile(half));
  }
  [[nodiscard]] TENURE_DEVICE bool is_real(int half) const { return row(half) < arguments.rows; }

  /// Makes `source_row` and `prefetch` be for the first tile, or for the one after this.
  TENURE_DEVICE void find_sources(bool of_next) {
    const std::int64_t own =
        first_ + (of_next ? stride() : 0) + ((warp_ * kSquare) + (lane() % 16));
    source_ = arguments.order[own < arguments.rows ? own : arguments.rows - 1];
  }
  template <class Element, int kWidth>
  TENURE_DEVICE void prefetch(const GlobalRows& matrix) const {
    prefetch_row<typename Element::Cell, kWidth>(matrix, source_);
  }

  template <class Tile, class Element = FloatElement>
  [[nodiscard]] TENURE_DEVICE Tile load(const GlobalRows& matrix) const {
    return RowPointers<Element>(matrix, source_row(0), source_row(1)).template load<Tile>();
  }
  template <class Tile>
  [[nodiscard]] TENURE_DEVICE Tile load_gradient() const {
    const auto given = load<Tile>(arguments.output_gradient);
    require(is_finite(given));
    return make_tile<Tile>(
        [&](int pair) { return is_real(half_of(pair)) ? given.get(pair) : float2{}; });
  }
  template <class Element = FloatElement, class Tile>
  TENURE_DEVICE void store(const GlobalRows& matrix, const Tile& tile) const {
    RowPointers<Element>(matrix, row(0), row(1)).store(tile, [this](int half) {
      return is_real(half);
    });
  }
  /// Into a matrix of the tile's type that has a row for each column, from the row `first`.
  template <class Tile>
  TENURE_DEVICE void store_columns(const GlobalRows& matrix, int first, const Tile& tile) const {
    using Cell = std::conditional_t<kIsBf16<Tile>, std::uint16_t, float>;
    Cell* own = static_cast<Cell*>(matrix.data) + ((first + column_of(0)) * matrix.pitch) + row(0);
    each_pair<Tile>([&](int pair) {
#pragma unroll
      for (int side = 0; side < 2; ++side) {
        if (!is_real(half_of(pair)) || !is_inside<Tile::kWidth>(pair, side)) continue;
        Cell& cell =
            own[(((pair / 2 * 8) + side) * matrix.pitch) + (std::int64_t{8} * half_of(pair))];
        if constexpr (kIsBf16<Tile>) {
          cell = static_cast<Cell>(tile.at[pair] >> (16 * side));
        } else {
          cell = side == 0 ? tile.at[pair].x : tile.at[pair].y;
        }
      }
    });
  }

  /// Makes the step be skipped unless the condition holds.
  TENURE_DEVICE void require(bool condition) const {
    if (!condition && arguments.bad_input != nullptr) raise_flag(*arguments.bad_input);
  }

  const NarrowArguments& arguments;

 private:
  [[nodiscard]] TENURE_DEVICE static std::int64_t stride() {
    return std::int64_t{gridDim.x} * kRows;
  }

  int warp_;
  std::int64_t first_;
  /// Of the tile's row `lane % 16`.
  std::int64_t source_ = 0;
};

}  // namespace tenure::detail
