// The entries and weights of a `HashGrid` at a point, and its encoder. NVRTC reads this file too.
#pragma once

#include <cmath>
#include <cstdint>

#include <tenure/nn/interpolation.hpp>

#include "encodings/formulas.hpp"

namespace tenure::detail {

inline constexpr int kMaxFeatures = 8;
inline constexpr int kMaxGridLevels = 64;

struct GridLevel {
  float scale;
  /// The vertices along an axis, or 0 if the level is hashed.
  std::uint32_t resolution;
  /// These count entries.
  std::uint32_t size;
  std::uint32_t offset;
  /// 2^32 / size, rounded down.
  std::uint32_t reciprocal;

  /// `index % size`, with no division and no branch.
  [[nodiscard]] TENURE_HOST_DEVICE std::uint32_t wrapped(std::uint32_t index) const {
    if (resolution == 0) return index & (size - 1);
    const std::uint32_t rest =
        index - (static_cast<std::uint32_t>((std::uint64_t{index} * reciprocal) >> 32) * size);
    return rest - size < rest ? rest - size : rest;
  }
};

/// Which corners of a cell a thread takes. Two that differ along the first axis are mostly
/// neighbours in memory, so two lanes that take one each make a single request.
struct CornerShare {
  int first = 0;
  /// 1 or 2.
  int step = 1;
};

/// The cell around a point. Along each axis, it has the near vertex's term in an index, the step to
/// the far one, and the weight of the far one.
template <class T>
struct Cell {
  std::uint32_t starts[kMaxAxes] = {};
  std::uint32_t steps[kMaxAxes] = {};
  T weights[kMaxAxes] = {};

  TENURE_INLINE Cell(const GridLevel& level, int axes, Interpolation interpolation, const T* x) {
    constexpr std::uint32_t kPrimes[kMaxAxes] = {1, 2654435761, 805459861, 3674653429};
    std::uint32_t stride = 1;
    TENURE_UNROLL
    for (int axis = 0; axis < kMaxAxes; ++axis) {
      if (axis >= axes) continue;
      const T position = scaled_and_moved(x[axis], level.scale, 0.5F);
      const float cell = std::floor(primal(position));
      const T t = position - cell;
      weights[axis] = interpolation == Interpolation::linear       ? t
                      : interpolation == Interpolation::smoothstep ? t * t * (3.F - (t * 2.F))
                                                                   : t * 0.F;
      steps[axis] = level.resolution == 0 ? kPrimes[axis] : stride;
      stride *= level.resolution;
      const auto whole = static_cast<int>(std::fmin(std::fmax(cell, -0x1p31F), 0x1.FFFFFEp30F));
      starts[axis] = static_cast<std::uint32_t>(whole) * steps[axis];
    }
  }
};

/// Calls `visit(index, weight)` for the corners of the cell around x. Whatever x is, the index is
/// within the level.
template <class T, class Visit>
TENURE_INLINE void each_corner(const GridLevel& level, int axes, Interpolation interpolation,
                               const T* x, CornerShare share, const Visit& visit) {
  const bool is_hashed = level.resolution == 0;
  const Cell<T> cell(level, axes, interpolation, x);
  const int corners = interpolation == Interpolation::nearest ? 1 : 1 << axes;
  TENURE_UNROLL_IF_KNOWN
  for (int corner = 0; corner < corners; corner += share.step) {
    std::uint32_t index = 0;
    T weight{};
    TENURE_UNROLL
    for (int axis = 0; axis < kMaxAxes; ++axis) {
      if (axis >= axes) continue;
      const bool is_far = (((axis == 0 ? corner | share.first : corner) >> axis) & 1) != 0;
      const std::uint32_t term = cell.starts[axis] + (is_far ? cell.steps[axis] : 0);
      index = is_hashed ? index ^ term : index + term;
      const T own = is_far ? cell.weights[axis] : 1.F - cell.weights[axis];
      weight = axis == 0 ? own : weight * own;
    }
    visit(level.wrapped(index), weight);
  }
}

/// A part is a level.
struct GridLevels {
  EncoderShape shape;
  Interpolation interpolation;
  GridLevel levels[kMaxGridLevels];
};

/// `Table::entry(index, features)` gives an entry, whose `[feature]` is a float.
template <class Table>
struct GridEncoder : GridLevels {
  Table table;
  CornerShare share{};

  template <class T, class Take>
  TENURE_INLINE void encode(int part, const T* x, const Take& take) const {
    const GridLevel& level = levels[part];
    T sums[kMaxFeatures] = {};
    each_corner(level, shape.axes, interpolation, x, share, [&](std::uint32_t index, T weight) {
      const auto entry = table.entry(level.offset + index, shape.width);
      TENURE_UNROLL
      for (int feature = 0; feature < kMaxFeatures; ++feature) {
        if (feature < shape.width) sums[feature] = sums[feature] + (weight * entry[feature]);
      }
    });
    TENURE_UNROLL
    for (int feature = 0; feature < kMaxFeatures; ++feature) {
      if (feature < shape.width) take(feature, sums[feature]);
    }
  }
};

}  // namespace tenure::detail
