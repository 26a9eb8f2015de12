#pragma once

#include <cstddef>
#include <cstdint>

#include <tenure/internal/gemm.hpp>
#include <tenure/internal/round_up.hpp>
#include <tenure/internal/strided_rows.hpp>
#include <tenure/tensor/view.hpp>

// For a loop over a chunk. GCC would otherwise unroll it first, and leave it scalar.
#ifdef __CUDA_ARCH__
#define TENURE_AS_VECTOR _Pragma("unroll")
#elif defined(__CUDACC__) || defined(__clang__) || !defined(__GNUC__)
#define TENURE_AS_VECTOR
#else
#define TENURE_AS_VECTOR _Pragma("GCC unroll 1")
#endif

namespace tenure::detail {

/// Eight neighbours in a row, which a GPU's thread moves with vector loads and stores.
template <class T>
struct alignas(16) ChunkOf {
  static constexpr int kSize = 8;
  T at[kSize];

  TENURE_HOST_DEVICE void operator+=(const ChunkOf& other) {
    TENURE_AS_VECTOR
    for (int i = 0; i < kSize; ++i) at[i] += other.at[i];
  }
  TENURE_HOST_DEVICE void operator*=(T factor) {
    TENURE_AS_VECTOR
    for (T& cell : at) cell *= factor;
  }
};
using Chunk = ChunkOf<float>;

/// For a kernel that is bound by memory: a warp's loads of these leave no gaps.
template <class T>
struct alignas(sizeof(T) < 4 ? 8 : 16) FourOf {
  T at[4];
};

/// Of a padded vector.
TENURE_HOST_DEVICE inline Chunk chunk_of(const float* vector, std::int64_t index) {
  return reinterpret_cast<const Chunk*>(vector)[index];
}

/// The chunk whose cells are `formula(chunks.at[i]...)`.
template <class Formula, class... Chunks>
TENURE_HOST_DEVICE Chunk map_chunks(const Formula& formula, const Chunks&... chunks) {
  Chunk result;
  TENURE_AS_VECTOR
  for (int i = 0; i < Chunk::kSize; ++i) result.at[i] = formula(chunks.at[i]...);
  return result;
}

/// The elements from row to row. Tensor cores too need rows that start at multiples of 16 bytes.
constexpr std::int64_t pitch_for(std::int64_t columns) { return round_up(columns, Chunk::kSize); }

/// A matrix of parameters has rows of padding too, for BLAS, unless they would be most of a large
/// one.
constexpr std::int64_t padded_rows_for(std::int64_t rows, std::int64_t columns) {
  return rows < Chunk::kSize && columns > (1 << 14) ? rows : pitch_for(rows);
}

/// Row-major numbers that a session owns, as kernels see them. A null `data` means absent.
struct Matrix {
  void* data = nullptr;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t pitch = 0;
  /// Float32 or bfloat16.
  DType type = DType::float32;

  /// Reads and writes floats, whatever the type.
  struct Row {
    void* data;
    bool is_bf16;

    TENURE_HOST_DEVICE float operator[](std::int64_t column) const {
      return is_bf16 ? static_cast<const BFloat16*>(data)[column]
                     : static_cast<const float*>(data)[column];
    }
    TENURE_HOST_DEVICE void set(std::int64_t column, float value) const {
      if (is_bf16) {
        static_cast<BFloat16*>(data)[column] = BFloat16(value);
      } else {
        static_cast<float*>(data)[column] = value;
      }
    }

    // These two are not for `some_columns`. The last chunk takes in the padding.
    [[nodiscard]] TENURE_HOST_DEVICE Chunk chunk(std::int64_t index) const {
      if (!is_bf16) return static_cast<const Chunk*>(data)[index];
      const auto rounded = static_cast<const ChunkOf<BFloat16>*>(data)[index];
      Chunk wide;
      TENURE_AS_VECTOR
      for (int i = 0; i < Chunk::kSize; ++i) wide.at[i] = rounded.at[i];
      return wide;
    }
    TENURE_HOST_DEVICE void set_chunk(std::int64_t index, const Chunk& wide) const {
      if (!is_bf16) {
        static_cast<Chunk*>(data)[index] = wide;
        return;
      }
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
      const auto pair = [&wide](int i) {
        unsigned bits = 0;
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(wide.at[i + 1]), "f"(wide.at[i]));
        return bits;
      };
      static_cast<uint4*>(data)[index] = {pair(0), pair(2), pair(4), pair(6)};
#else
      ChunkOf<BFloat16> rounded;
      TENURE_AS_VECTOR
      for (int i = 0; i < Chunk::kSize; ++i) rounded.at[i] = BFloat16(wide.at[i]);
      static_cast<ChunkOf<BFloat16>*>(data)[index] = rounded;
#endif
    }
  };

  TENURE_HOST_DEVICE explicit operator bool() const { return data != nullptr; }

  [[nodiscard]] TENURE_HOST_DEVICE Row row(std::int64_t index) const {
    return {at(index * pitch), type == DType::bfloat16};
  }
  /// For a matrix that is known to be float32.
  [[nodiscard]] TENURE_HOST_DEVICE float* floats(std::int64_t index = 0) const {
    return static_cast<float*>(data) + (index * pitch);
  }
  [[nodiscard]] Matrix some_rows(std::int64_t first, std::int64_t count) const {
    return {at(first * pitch), count, columns, pitch, type};
  }
  [[nodiscard]] Matrix some_columns(std::int64_t first, std::int64_t count) const {
    return {at(first), rows, count, pitch, type};
  }

  [[nodiscard]] TENURE_HOST_DEVICE Grid grid() const { return {rows, columns}; }
  [[nodiscard]] TENURE_HOST_DEVICE Grid chunks() const {
    return {rows, divide_up(columns, Chunk::kSize), Chunk::kSize};
  }
  [[nodiscard]] GemmOperand operand() const { return {data, pitch, false}; }
  [[nodiscard]] GemmOperand transposed() const { return {data, pitch, true}; }

 private:
  [[nodiscard]] TENURE_HOST_DEVICE void* at(std::int64_t offset) const {
    return static_cast<std::byte*>(data) +
           (offset * (type == DType::bfloat16 ? sizeof(BFloat16) : sizeof(float)));
  }
};

/// A vector is one row.
inline Matrix matrix_of(const TensorOut& view) {
  const Shape& shape = view.shape();
  void* data = region_of(view).data;
  if (shape.rank() == 1) return {data, 1, shape[0], pitch_for(shape[0]), view.dtype()};
  return {data, shape[0], shape[1], view.stride(0), view.dtype()};
}

}  // namespace tenure::detail
