#pragma once

#include <cstdint>

#include <tenure/internal/real.hpp>

#include "matrix.hpp"

namespace tenure::detail {

/// Where one thread's part of a matrix lies: the same chunk of up to `N` rows, which share the cost
/// of each choice that the thread makes.
template <int N>
struct ChunkPlaces {
  std::int64_t first_row;
  std::int64_t index;
  int row_step = 0;
  /// How many are inside the matrix. The first always is.
  int count = N;

  [[nodiscard]] TENURE_INLINE std::int64_t row(int own) const {
    return first_row + (std::int64_t{own} * row_step);
  }
  [[nodiscard]] TENURE_INLINE bool has(int own) const { return own == 0 || own < count; }

  /// Calls `visit(row, own)` for each of them.
  template <class Visit>
  TENURE_INLINE void each_row(const Matrix& matrix, const Visit& visit) const {
    const auto walk = [&]<class T>(T* data) {
      T* first = data + (first_row * matrix.pitch);  // NOLINT(misc-const-correctness): rows write.
      TENURE_UNROLL
      for (int own = 0; own < N; ++own) {
        if (has(own))
          visit(Matrix::Row{first + (matrix.pitch * own * row_step), sizeof(T) == 2}, own);
      }
    };
    if (matrix.type == DType::bfloat16) {
      walk(static_cast<BFloat16*>(matrix.data));
    } else {
      walk(matrix.floats());
    }
  }
};

/// The numbers in those places.
template <int N>
struct Chunks {
  Chunk at[N] = {};

  TENURE_INLINE void load(const Matrix& matrix, const ChunkPlaces<N>& places) {
    places.each_row(matrix, [&](Matrix::Row row, int own) { at[own] = row.chunk(places.index); });
  }
  /// The matrix may be absent.
  TENURE_INLINE void store(const Matrix& matrix, const ChunkPlaces<N>& places) const {
    if (!matrix) return;
    places.each_row(matrix,
                    [&](Matrix::Row row, int own) { row.set_chunk(places.index, at[own]); });
  }

  /// Calls `visit(chunk, own)` for each.
  template <class Visit>
  TENURE_INLINE void each(const Visit& visit) {
    TENURE_UNROLL
    for (int own = 0; own < N; ++own) visit(at[own], own);
  }
  /// Likewise for those inside the matrix, with one copy of the code, and all chunks still in
  /// registers.
  template <class Visit>
  TENURE_INLINE void each_in_turn(const ChunkPlaces<N>& places, const Visit& visit) {
    TENURE_NO_UNROLL
    for (int own = 0; own < N; ++own) {
      if (places.has(own)) visit(at[0], own);
      rotate();
    }
  }
  /// Moves the first to the end.
  TENURE_INLINE void rotate() {
    if constexpr (N > 1) {
      const Chunk first = at[0];
      each([&](Chunk& chunk, int own) { chunk = own + 1 < N ? at[(own + 1) % N] : first; });
    }
  }
};

}  // namespace tenure::detail
