// The kernels that copy a batch in, and that count its correct rows.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <tenure/internal/bad_index.hpp>
#include <tenure/internal/kernel.hpp>

#include "labels.hpp"
#include "runtime/matrix.hpp"
#include "shuffle.hpp"

namespace tenure::detail {

/// A batch's targets as a plan holds them: labels or rows, or neither.
struct StagedTargets {
  std::int64_t* labels = nullptr;
  Matrix rows;
  /// How many labels or rows. A `View` can make it differ from the rows of inputs.
  std::int64_t count = 0;
  /// Two columns, if rows or classes have weights: the row's own weight, and that times its
  /// class's.
  Matrix weights;
};

/// A row of a view with two axes.
template <class T>
TENURE_HOST_DEVICE Row<T> row_of(const StridedRows& walk, std::int64_t row) {
  return {static_cast<T*>(walk.data) + (row * walk.strides[0]), walk.step};
}

/// Whether such a view of floats can be read 16 bytes at a time.
TENURE_HOST_DEVICE inline bool has_aligned_rows(const StridedRows& walk, std::int64_t width) {
  return walk.step == 1 && (walk.strides[0] | width) % 4 == 0 &&
         reinterpret_cast<std::uintptr_t>(walk.data) % 16 == 0;
}

/// A batch in the caller's memory.
struct BatchSource {
  RowOrder order{RowRange{}};
  StridedRows inputs;
  /// Used if it has data.
  Indices labels;
  StridedRows targets;
  std::int64_t classes = 0;
  BadIndex* bad_label = nullptr;

  /// Returns the label or, if it names no class, reports it and returns -1.
  [[nodiscard]] TENURE_HOST_DEVICE std::int64_t checked(std::int64_t label,
                                                        std::int64_t source_row) const {
    return check_index(label, classes, source_row, bad_label) ? label : -1;
  }
};

struct StageOperands {
  BatchSource source;
  Matrix inputs;
  StagedTargets targets;
  /// Raised, unless null, by an input that is not finite. Such a batch may still have a finite
  /// loss, as tanh(inf) is 1, yet its gradient is NaN.
  int* bad_input = nullptr;
  /// The weights of the data set's rows, and of the classes. Either may be null.
  Row<const float> row_weights{};
  const float* class_weights = nullptr;
};

/// The usual case is compiled apart, since the others would cost it registers.
template <class Input, bool kHasWeights>
struct StageCells : StageOperands {
  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    const std::int64_t source_row = source.order[row];
    return [this, row, source_row, chunks = inputs.chunks().columns](std::int64_t index) {
      if (index >= chunks) {
        if (row < targets.count) stage_target(row, source_row, index - chunks);
      } else if (row < inputs.rows) {
        stage_chunk(row, source_row, index);
      }
    };
  }

  [[nodiscard]] TENURE_HOST_DEVICE float weight_of(std::int64_t source_row) const {
    return kHasWeights && row_weights.data != nullptr ? row_weights[source_row] : 1;
  }

  template <class T>
  TENURE_HOST_DEVICE static Chunk load(const StridedRows& matrix, std::int64_t columns,
                                       std::int64_t source_row, std::int64_t index) {
    const std::int64_t first = index * Chunk::kSize;
    const Row<const T> from = row_of<const T>(matrix, source_row);
    if constexpr (std::is_same_v<T, float>) {
      if (first + Chunk::kSize <= columns && has_aligned_rows(matrix, Chunk::kSize))
        return *reinterpret_cast<const Chunk*>(&from[first]);
    }
    Chunk chunk;
    for (int i = 0; i < Chunk::kSize; ++i)
      chunk.at[i] = first + i < columns ? static_cast<float>(from[first + i]) : 0;
    return chunk;
  }

  TENURE_HOST_DEVICE void stage_chunk(std::int64_t row, std::int64_t source_row,
                                      std::int64_t index) const {
    Chunk chunk = load<Input>(source.inputs, inputs.columns, source_row, index);
    constexpr float kBecomesInfinite = 0x1.FFp127F;  // In bfloat16.
    const float limit =
        inputs.type == DType::bfloat16 ? kBecomesInfinite : std::numeric_limits<float>::infinity();
    int finite = 0;
    TENURE_AS_VECTOR
    for (const float value : chunk.at) finite += std::fabs(value) < limit ? 1 : 0;
    if (finite < Chunk::kSize) {
      if (inputs.rows == targets.count && weight_of(source_row) == 0) {
        // A masked row's gradient is 0, but 0 times NaN would spoil that of the weights.
        for (float& value : chunk.at) value = std::fabs(value) < limit ? value : 0;
      } else if (bad_input != nullptr) {
        raise_flag(*bad_input);
      }
    }
    inputs.row(row).set_chunk(index, chunk);
  }

  TENURE_HOST_DEVICE void stage_target(std::int64_t row, std::int64_t source_row,
                                       std::int64_t index) const {
    const float weight = weight_of(source_row);
    const bool is_masked = weight == 0;
    float class_weight = 1;
    if (source.labels.data == nullptr) {
      targets.rows.row(row).set_chunk(
          index, is_masked ? Chunk{}
                           : load<float>(source.targets, targets.rows.columns, source_row, index));
    } else {
      const std::int64_t given = is_masked ? 0 : source.labels[source_row];
      const std::int64_t label = source.checked(given, source_row);
      if (kHasWeights && class_weights != nullptr && label >= 0)
        class_weight = class_weights[label];
      if (targets.labels != nullptr) {
        targets.labels[row] = given;
      } else {
        Chunk chunk;
        for (int i = 0; i < Chunk::kSize; ++i)
          chunk.at[i] = one_hot(label, (index * Chunk::kSize) + i, targets.rows.columns);
        targets.rows.row(row).set_chunk(index, chunk);
      }
    }
    if (!kHasWeights || index > 0) return;
    const float checked = weight >= 0 ? weight : std::numeric_limits<float>::quiet_NaN();
    targets.weights.floats(row)[0] = checked;
    targets.weights.floats(row)[1] = checked * class_weight;
  }
};

/// Copies a batch from wherever it is to the fixed addresses that a plan's graph reads. The
/// targets are further columns of the same grid, so that one launch does it all.
struct StageKernel {
  StageOperands operands;
  DType input_type;

  void run(const auto& loop) const {
    if (input_type == DType::float32) {
      run_for<float>(loop);
    } else if (input_type == DType::bfloat16) {
      run_for<BFloat16>(loop);
    } else {
      run_for<Half>(loop);
    }
  }

  template <class Input>
  void run_for(const auto& loop) const {
    const StagedTargets& targets = operands.targets;
    const std::int64_t target_columns =
        targets.labels != nullptr ? 1 : targets.rows.chunks().columns;
    const Grid grid{std::max(operands.inputs.rows, targets.count),
                    operands.inputs.chunks().columns + target_columns, Chunk::kSize};
    if (targets.weights) {
      loop(grid, StageCells<Input, true>{operands});
    } else {
      loop(grid, StageCells<Input, false>{operands});
    }
  }
};
TENURE_KERNEL(StageKernel);

/// Writes 1 for each row whose class is right, and 0 for the others.
struct ScoreKernel {
  Matrix outputs;
  /// A single output above this means class 1.
  float threshold;
  StagedTargets targets;
  std::uint8_t* hits;

  /// The first of the largest, or -1 if there is a NaN.
  TENURE_HOST_DEVICE static std::int64_t class_of(const Matrix& scores, std::int64_t row,
                                                  float above) {
    const float* score = scores.floats(row);
    std::int64_t best = 0;
    for (std::int64_t column = 0; column < scores.columns; ++column) {
      if (std::isnan(score[column])) return -1;
      if (score[column] > score[best]) best = column;
    }
    return scores.columns == 1 && score[0] > above ? 1 : best;
  }

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [this, row](std::int64_t /*column*/) {
      const std::int64_t truth =
          targets.labels != nullptr ? targets.labels[row] : class_of(targets.rows, row, 0.5F);
      hits[row] = truth >= 0 && class_of(outputs, row, threshold) == truth ? 1 : 0;
    };
  }

  void run(const auto& loop) const { loop(Grid{outputs.rows, 1}, *this); }
};
TENURE_KERNEL(ScoreKernel);

}  // namespace tenure::detail
