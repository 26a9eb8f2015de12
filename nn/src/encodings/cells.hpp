// Matrices of floats and of dual numbers, for kernels that are written once for both.
#pragma once

#include <cstdint>

#include "encodings/dual.hpp"
#include "runtime/matrix.hpp"

namespace tenure::detail {

using DualFloat = Dual<float>;

struct FloatCells {
  using Number = float;
  Matrix value;

  [[nodiscard]] TENURE_HOST_DEVICE float get(std::int64_t row, std::int64_t column) const {
    return value.row(row)[column];
  }
  TENURE_HOST_DEVICE void set(std::int64_t row, std::int64_t column, float number) const {
    value.row(row).set(column, number);
  }
};

struct DualMatrix {
  using Number = DualFloat;
  Matrix value;
  Matrix tangent;

  [[nodiscard]] TENURE_HOST_DEVICE DualFloat get(std::int64_t row, std::int64_t column) const {
    return {value.row(row)[column], tangent.row(row)[column]};
  }
  TENURE_HOST_DEVICE void set(std::int64_t row, std::int64_t column, DualFloat number) const {
    value.row(row).set(column, number.value);
    tangent.row(row).set(column, number.tangent);
  }
  [[nodiscard]] TENURE_HOST_DEVICE Grid grid() const { return value.grid(); }
  [[nodiscard]] DualMatrix some_columns(std::int64_t first, std::int64_t count) const {
    return {value.some_columns(first, count), tangent.some_columns(first, count)};
  }
};

/// The inputs of one part of an encoder.
template <class Cells, int kCount>
TENURE_INLINE void read_inputs(const Cells& cells, std::int64_t row, int first, int axes,
                               typename Cells::Number (&x)[kCount]) {
  TENURE_UNROLL
  for (int axis = 0; axis < kCount; ++axis) {
    if (axis < axes) x[axis] = cells.get(row, first + axis);
  }
}

}  // namespace tenure::detail
