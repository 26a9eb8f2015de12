// Matrices whose float type is a run-time value, and the kernel that copies their rows.
#pragma once

#include <cstddef>
#include <cstdint>

#include <tenure/internal/gemm.hpp>
#include <tenure/internal/kernel.hpp>

#include "pack.hpp"

namespace tenure::detail {

/// Rows in scratch memory are padded to so many numbers, as tensor cores need.
inline constexpr int kRun = 8;

/// Float32, float16 or bfloat16. A vector is one column, and a null `data` means absent.
struct AnyMatrix {
  void* data = nullptr;
  DType type = DType::float32;
  std::int64_t pitch = 0;
  std::int64_t step = 1;

  TENURE_INLINE explicit operator bool() const { return data != nullptr; }

  [[nodiscard]] TENURE_INLINE AnyMatrix from_row(std::int64_t row) const {
    const std::int64_t bytes = row * pitch * (type == DType::float32 ? 4 : 2);
    return {static_cast<std::byte*>(data) + bytes, type, pitch, step};
  }
  [[nodiscard]] GemmOperand operand(bool transposed = false) const {
    return {data, pitch, transposed};
  }

  /// Calls `visit(strip)` with a row.
  template <class Visit>
  TENURE_INLINE auto with_row(std::int64_t row, const Visit& visit) const {
    void* first = from_row(row).data;
    if (type == DType::float32)
      return visit(Strip<float>{static_cast<float*>(first), step}.packed_at(0));
    if (type == DType::float16)
      return visit(Strip<Half>{static_cast<Half*>(first), step}.packed_at(0));
    return visit(Strip<BFloat16>{static_cast<BFloat16*>(first), step}.packed_at(0));
  }

  [[nodiscard]] TENURE_INLINE float at(std::int64_t row, std::int64_t column = 0) const {
    return with_row(row, [column](const auto& strip) { return strip[column]; });
  }
  TENURE_INLINE void set(std::int64_t row, float value) const {
    with_row(row, [value](const auto& strip) { strip.set(0, value); });
  }

  /// A run from a multiple of `kRun`, of whose numbers only the first `count` exist.
  [[nodiscard]] TENURE_INLINE Pack<float, kRun> load(std::int64_t row, std::int64_t first,
                                                     std::int64_t count) const {
    return with_row(row, [=](const auto& strip) {
      if (count >= kRun) return strip.template load<kRun>(first);
      return Pack<float, kRun>::of([&](int k) { return k < count ? strip[first + k] : 0; });
    });
  }
  TENURE_INLINE void store(std::int64_t row, std::int64_t first, std::int64_t count,
                           const Pack<float, kRun>& run) const {
    with_row(row, [&](const auto& strip) {
      if (count >= kRun) return strip.store(first, run);
      TENURE_UNROLL
      for (int k = 0; k < kRun; ++k) {
        if (k < count) strip.set(first + k, run[k]);
      }
    });
  }
};

/// Rows of a matrix, from `first` on.
struct RowList {
  std::int64_t first = 0;
  /// Rows from this one on do not exist.
  std::int64_t end = INT64_MAX;
  /// Unless null, it replaces each number by a row, or by -1 for none.
  const std::int64_t* order = nullptr;

  TENURE_INLINE std::int64_t operator[](std::int64_t index) const {
    if (first + index >= end) return -1;
    return order != nullptr ? order[first + index] : first + index;
  }
};

/// Where the source is absent, or has no such row or column, the result is zero.
struct CopyRowsKernel {
  AnyMatrix from;
  AnyMatrix to;
  /// The rows and columns to write, and the columns of the source.
  Grid size;
  std::int64_t from_columns;
  RowList from_rows{};
  RowList to_rows{};
  bool accumulates = false;

  TENURE_HOST_DEVICE auto operator()(std::int64_t index) const {
    return [this, source = from ? from_rows[index] : -1, row = to_rows[index]](std::int64_t run) {
      if (row < 0) return;
      const std::int64_t first = run * kRun;
      auto values =
          source < 0 ? Pack<float, kRun>{} : from.load(source, first, from_columns - first);
      if (accumulates) {
        const auto earlier = to.load(row, first, size.columns - first);
        values = Pack<float, kRun>::of([&](int k) { return earlier[k] + values[k]; });
      }
      to.store(row, first, size.columns - first, values);
    };
  }
  void run(const auto& loop) const {
    loop(Grid{size.rows, divide_up(size.columns, kRun), kRun}, *this);
  }
};
TENURE_KERNEL(CopyRowsKernel);

}  // namespace tenure::detail
