// Views as kernels see them: a grid of rows and columns, and where each cell lies in memory.
#pragma once

#include <cstdint>

#include <tenure/tensor/detail/host_device.hpp>
#include <tenure/tensor/view.hpp>

namespace tenure::detail {

inline constexpr int kWarpSize = 32;

struct Grid {
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  /// The number of elements that one cell works on, as a measure of its cost.
  std::int64_t cell_size = 1;
  /// Whether each cell streams whole vectors, so that a GPU gains nothing by giving a thread two.
  bool is_vectors = false;
};

template <class T>
struct Row {
  T* data;
  std::int64_t step;

  TENURE_HOST_DEVICE T& operator[](std::int64_t column) const { return data[column * step]; }
};

/// A view whose last axis is the columns, and whose other axes together are the rows.
struct StridedRows {
  static constexpr int kMaxAxes = Shape::kMaxRank - 1;

  void* data = nullptr;
  std::int64_t step = 1;
  int axes = 0;
  std::int64_t extents[kMaxAxes] = {};  ///< Innermost first.
  std::int64_t strides[kMaxAxes] = {};

  [[nodiscard]] TENURE_HOST_DEVICE std::int64_t offset_of(std::int64_t row) const {
    if (axes <= 1) return row * strides[0];
    std::int64_t offset = 0;
    for (int axis = 0; axis < kMaxAxes; ++axis) {  // A fixed bound keeps the arrays in registers.
      if (axis >= axes) break;
      offset += row % extents[axis] * strides[axis];
      row /= extents[axis];
    }
    return offset;
  }

  template <class T>
  [[nodiscard]] TENURE_HOST_DEVICE Row<T> row(std::int64_t index) const {
    return {static_cast<T*>(data) + offset_of(index), step};
  }
};

/// A vector of int32 or int64.
struct Indices {
  const void* data = nullptr;
  std::int64_t step = 1;
  bool is_int64 = true;

  TENURE_HOST_DEVICE std::int64_t operator[](std::int64_t position) const {
    return is_int64 ? static_cast<const std::int64_t*>(data)[position * step]
                    : static_cast<const std::int32_t*>(data)[position * step];
  }
};

/// The rows and columns of a shape. `flat` puts all elements in one row, and needs contiguous
/// views.
inline Grid grid_of(const Shape& shape, bool flat) {
  if (flat || shape.rank() == 0 || shape.elements() == 0) return {1, shape.elements()};
  const std::int64_t columns = shape.extents().back();
  return {shape.elements() / columns, columns};
}

inline StridedRows strided_rows_of(const TensorIn& view, bool flat) {
  StridedRows walk{region_of(view).data};
  const int last = view.shape().rank() - 1;
  if (flat || last < 0) return walk;
  walk.step = view.stride(last);
  for (int axis = last - 1; axis >= 0; --axis, ++walk.axes) {
    walk.extents[walk.axes] = view.shape()[axis];
    walk.strides[walk.axes] = view.stride(axis);
  }
  return walk;
}

inline Indices indices_of(const TensorIn& vector) {
  return {region_of(vector).data, vector.stride(0), vector.dtype() == DType::int64};
}

}  // namespace tenure::detail
