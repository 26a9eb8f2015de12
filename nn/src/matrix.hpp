#pragma once

#include <cstdint>

#include <tenure/tensor/view.hpp>

#include "memory/src/round_up.hpp"
#include "tensor/src/gemm.hpp"
#include "tensor/src/walk.hpp"

namespace tenure::detail {

/// The floats from row to row. Tensor cores need rows that start at multiples of 16 bytes.
constexpr std::int64_t pitch_for(std::int64_t columns) { return round_up(columns, 4); }

/// Row-major floats that a session owns, as kernels see them.
struct Matrix {
  float* data = nullptr;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t pitch = 0;

  [[nodiscard]] TENURE_HOST_DEVICE float* row(std::int64_t index) const {
    return data + (index * pitch);
  }
  [[nodiscard]] Grid grid() const { return {rows, columns}; }
  [[nodiscard]] Factor factor() const { return {data, pitch, false}; }
  [[nodiscard]] Factor transposed() const { return {data, pitch, true}; }
};

/// A vector is one row.
inline Matrix matrix_of(const TensorView<float>& view) {
  const Shape& shape = view.shape();
  if (shape.rank() == 1) return {view.get(), 1, shape[0], pitch_for(shape[0])};
  return {view.get(), shape[0], shape[1], view.stride(0)};
}

}  // namespace tenure::detail
