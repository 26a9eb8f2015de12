#pragma once

#include <cstdint>

#include <tenure/internal/real.hpp>

#include "matrix.hpp"

namespace tenure::detail {

/// One thread's part of a matrix: the same chunk of a few rows, which share the cost of each
/// choice.
template <int N>
struct Chunks {
  std::int64_t first_row;
  std::int64_t index;
  int row_step = 0;
  /// How many are inside the matrix. The first always is.
  int count = N;
  Chunk at[N];

  /// Calls `visit(chunk, row)` for each.
  template <class Visit>
  TENURE_HOST_DEVICE void each(const Visit& visit) {
    TENURE_UNROLL
    for (int own = 0; own < N; ++own) visit(at[own], own);
  }
  /// Likewise, with one copy of the code, and all chunks still in registers.
  template <class Visit>
  TENURE_HOST_DEVICE void each_in_turn(const Visit& visit) {
    TENURE_NO_UNROLL
    for (int turn = 0; turn < N; ++turn) {
      visit(at[0], turn);
      rotate();
    }
  }
  TENURE_HOST_DEVICE void rotate() {
    const Chunk first = at[0];
    each([&](Chunk& chunk, int own) { chunk = own + 1 < N ? at[(own + 1) % N] : first; });
  }

  /// The same part of another matrix.
  [[nodiscard]] TENURE_HOST_DEVICE Chunks of(const Matrix& matrix) const {
    Chunks other{first_row, index, row_step, count};
    other.each_row(matrix, [&](Chunk& chunk, Matrix::Row row) { chunk = row.chunk(index); });
    return other;
  }
  TENURE_HOST_DEVICE void store(const Matrix& matrix) {
    if (matrix)
      each_row(matrix, [&](Chunk& chunk, Matrix::Row row) { row.set_chunk(index, chunk); });
  }

  template <class Visit>
  TENURE_HOST_DEVICE void each_row(const Matrix& matrix, const Visit& visit) {
    const auto walk = [&]<class T>(T* data) {
      T* first = data + (first_row * matrix.pitch);
      each([&](Chunk& chunk, int own) {
        if (own == 0 || own < count)
          visit(chunk, Matrix::Row{first + (own * row_step * matrix.pitch), sizeof(T) == 2});
      });
    };
    if (matrix.type == DType::bfloat16) {
      walk(static_cast<BFloat16*>(matrix.data));
    } else {
      walk(matrix.floats());
    }
  }
};

}  // namespace tenure::detail
