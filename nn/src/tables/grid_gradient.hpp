// The gradient of a `HashGrid`'s table on a GPU, in the fixed point of fixed_point.hpp.
#pragma once

#include <cstdint>

#include "encodings/grid.hpp"
#include "fixed_point.hpp"

namespace tenure::detail {

/// A batch's numbers, with a row of the matrix for each of its rows or, if `is_transposed`, for
/// each of its columns.
struct BatchColumns {
  Matrix matrix;
  bool is_transposed = false;
};

struct GridGradient {
  GridLevels grid;
  std::int64_t rows;
  BatchColumns inputs;
  /// That of the grid's outputs.
  BatchColumns gradient;
  float* to;
  bool accumulates;
};

class Updater;

/// With an `updater` whose step is finalized, it updates the table too.
void add_grid_gradient(Program& program, const GridGradient& job, const Updater* updater = nullptr);

// What follows is for its two files.

inline constexpr int kScatterThreads = 1024;

/// One launch adds the terms of some neighbouring levels. A block has one level and some rows.
struct GridScatter {
  GridGradient job;
  /// From the first of those levels.
  TableSums sums;
  /// What `find_largest_gradient` has left.
  const std::uint32_t* partial_largest;
  int partials;
  /// Sums in shared memory take a second round, for the digits that the first has dropped.
  bool is_precise;

  int first_level;
  int end_level;
  /// For each level, where its blocks end.
  int end_blocks[kMaxGridLevels];
  /// The levels up to this size are summed in shared memory, by a block for each feature of so many
  /// rows.
  std::uint32_t most_shared_entries;
  int shared_rows;
  int shared_bytes;
  /// The rows of a block that adds straight to global memory.
  int global_rows;
};

/// Writes `blocks` magnitudes, the largest of which is the gradient's. It also clears the sums.
void launch_largest_gradient(const Matrix& gradient, std::uint32_t* partial_largest, int blocks,
                             const TableSums& sums, const Stream& stream);
void allow_scatter_memory(Device gpu, int axes, int shared_bytes);
void launch_scatter(const GridScatter& scatter, const Stream& stream);

}  // namespace tenure::detail
