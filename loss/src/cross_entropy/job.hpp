// The validated arguments of a cross-entropy, for both back ends. An absent operand has null data.
#pragma once

#include <cstdint>

#include <tenure/internal/bad_index.hpp>
#include <tenure/internal/strided_rows.hpp>
#include <tenure/memory/stream.hpp>

#include "float_types.hpp"
#include "logit_map.hpp"
#include "pack.hpp"
#include "reduce/totals.hpp"

namespace tenure::detail {

struct StridedVector {
  void* data = nullptr;
  std::int64_t step = 1;

  TENURE_INLINE explicit operator bool() const { return data != nullptr; }
  template <class T>
  [[nodiscard]] TENURE_INLINE Strip<T> as() const {
    return {static_cast<T*>(data), step};
  }
};

struct StridedMatrix {
  void* data = nullptr;
  std::int64_t pitch = 0;
  std::int64_t step = 1;

  TENURE_INLINE explicit operator bool() const { return data != nullptr; }
  template <class T>
  [[nodiscard]] TENURE_INLINE Strip<T> row(std::int64_t index) const {
    return {data == nullptr ? nullptr : static_cast<T*>(data) + (index * pitch), step};
  }
};

/// A constant as both double and float. Given only the double, a kernel would repeat the conversion
/// wherever it is short of registers.
struct DualReal {
  double wide;
  float narrow = static_cast<float>(wide);

  template <class Real>
  [[nodiscard]] TENURE_INLINE Real as() const {
    if constexpr (std::is_same_v<Real, float>) {
      return narrow;
    } else {
      return wide;
    }
  }
};

struct CrossEntropyJob {
  DType logit_type;
  DType probability_type;  ///< `logit_type` if the targets are labels.
  std::int64_t rows;
  std::int64_t classes;

  StridedMatrix logits;
  StridedMatrix probabilities;
  Indices labels;
  StridedVector class_weights;
  bool ignores = false;
  std::int64_t ignore_index = 0;
  /// Label smoothing makes each target `kept * target + spread`.
  DualReal kept{1};
  DualReal spread{0};
  DualReal z_loss{0};
  LogitMap<double> wide_map;
  LogitMap<float> narrow_map;
  CommonUpstream common_upstream;
  StridedVector row_upstream;

  StridedMatrix gradient;
  StridedMatrix log_softmax;
  StridedVector row_losses;
  StridedVector log_sum_exp;
  Totals totals;
  BadIndex* bad_label = nullptr;

  template <class Real>
  [[nodiscard]] TENURE_INLINE const LogitMap<Real>& map() const {
    if constexpr (std::is_same_v<Real, float>) {
      return narrow_map;
    } else {
      return wide_map;
    }
  }

  /// A row's label, or 0 if the targets are probabilities.
  [[nodiscard]] TENURE_INLINE std::int64_t label(std::int64_t row) const {
    return labels.data != nullptr ? labels[row] : 0;
  }
  [[nodiscard]] TENURE_INLINE bool is_ignored(std::int64_t label) const {
    return ignores && label == ignore_index;
  }
  [[nodiscard]] TENURE_INLINE bool is_class(std::int64_t label) const {
    return static_cast<std::uint64_t>(label) < static_cast<std::uint64_t>(classes);
  }

  /// What a row adds to the divisor of the mean. A bad label adds 1, and affects no other row.
  [[nodiscard]] TENURE_INLINE double weight_in_mean(std::int64_t label) const {
    if (is_ignored(label)) return 0;
    if (!class_weights || !is_class(label)) return 1;
    return logit_type == DType::float64 ? class_weights.as<const double>()[label]
                                        : class_weights.as<const float>()[label];
  }
  /// The outputs of the pre-pass over the labels, which computes `totals.counted_divisor`.
  [[nodiscard]] Totals divisor_totals() const {
    return {.scratch = totals.scratch, .as_divisor = &totals.scratch->divisor};
  }
};

void run_on_cpu(const CrossEntropyJob& job);
void run_on_cuda(const CrossEntropyJob& job, const Stream& stream);

}  // namespace tenure::detail
