// The kernels that take a batch in, and score it. tensor/src/launch.hpp says what a kernel is.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "matrix.hpp"
#include "shuffle.hpp"
#include "tensor/src/bad_index.hpp"

namespace tenure::detail {

/// The classes that labels may name. A single output tells two apart.
TENURE_HOST_DEVICE constexpr std::int64_t classes_for(std::int64_t outputs) {
  return outputs == 1 ? 2 : outputs;
}

/// A batch's targets as a plan holds them: labels or rows, or neither.
struct StagedTargets {
  std::int64_t* labels = nullptr;
  Matrix rows;
  /// Of labels or of rows. A `View` can make it differ from the rows of inputs.
  std::int64_t count = 0;
};

/// Copies a batch from wherever it is to the fixed addresses that a plan's graph reads. The
/// targets are further columns of the same grid, so that one launch does it all.
struct StageKernel {
  RowOrder order;
  Walk source;
  Indices source_labels;  ///< Used if it has data.
  Walk source_targets;
  Matrix inputs;
  StagedTargets targets;
  std::int64_t classes;
  BadIndex* bad_label;
  /// Raised, unless null, by an input that is not finite. Such a batch may still have a finite
  /// loss, as tanh(inf) is 1, yet its gradient is NaN.
  int* bad_input;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    const std::int64_t source_row = order[row];
    return [this, row, source_row, from = source.row<const float>(source_row),
            to = inputs.row(row)](std::int64_t column) {
      if (column >= inputs.columns) {
        if (row < targets.count) stage_target(row, source_row, column - inputs.columns);
      } else if (row < inputs.rows) {
        to.set(column, from[column]);
        if (!std::isfinite(to[column]) && bad_input != nullptr) raise_flag(*bad_input);
      }
    };
  }

  TENURE_HOST_DEVICE void stage_target(std::int64_t row, std::int64_t source_row,
                                       std::int64_t column) const {
    if (source_labels.data == nullptr) {
      targets.rows.floats(row)[column] = source_targets.row<const float>(source_row)[column];
      return;
    }
    const std::int64_t label = source_labels[source_row];
    const bool valid = check_index(label, classes, source_row, bad_label);
    if (targets.labels != nullptr) {
      targets.labels[row] = label;
    } else {
      const float hot = label == (targets.rows.columns == 1 ? 1 : column) ? 1 : 0;
      targets.rows.floats(row)[column] = valid ? hot : std::numeric_limits<float>::quiet_NaN();
    }
  }

  void run(const auto& loop) const {
    const std::int64_t target_columns = targets.labels != nullptr ? 1 : targets.rows.columns;
    loop(Grid{std::max(inputs.rows, targets.count), inputs.columns + target_columns}, *this);
  }
};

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

}  // namespace tenure::detail
