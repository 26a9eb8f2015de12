// How a GPU's threads share the rows of a cross-entropy. Every plan holds its rows in shared memory
// between the two passes over them, as far as they fit, so that global memory is read once.
//
// The plan follows from the shape and the GPU, never from timing, so results are reproducible.
#pragma once

#include <cstdint>
#include <variant>

#include "job.hpp"

namespace tenure::detail {

/// An upper bound on a block's static shared memory plus what CUDA reserves for it.
inline constexpr int kBlockOverheadBytes = 2560;

struct GpuLimits {
  int multiprocessors;
  /// The shared memory of one multiprocessor.
  int shared_bytes;
  /// The most blocks in a cluster: a power of two, and 1 before sm_90.
  int cluster;
};

/// The byte offsets of the operands in a block's shared memory, and its size. The logits are at 0.
struct SharedLayout {
  int probabilities = 0;
  int log_softmax = 0;
  int labels = 0;
  int bytes = 0;
};

/// A block takes a tile of rows, and each team of `lanes` threads in it one row at a time.
struct ShortRowsPlan {
  static constexpr int kThreads = 128;

  int lanes;
  int tile_rows;
  /// The row pitch in shared memory, in elements.
  int pitch;
  SharedLayout shared;
};

/// The blocks of a cluster split one row into pieces. A block holds one piece in shared memory at a
/// time, so it reads all but its last piece twice.
struct LongRowsPlan {
  static constexpr int kMaxThreads = 256;
  static constexpr int kMaxCluster = 16;

  int threads;
  int cluster;  ///< A power of two.
  std::int64_t pieces_per_block;
  int piece_columns;
  /// A block prefetches into L2 its piece of the row that is this many rows ahead.
  int rows_ahead;
  SharedLayout shared;
};

using CrossEntropyPlan = std::variant<ShortRowsPlan, LongRowsPlan>;

[[nodiscard]] CrossEntropyPlan plan_for(const CrossEntropyJob& job, const GpuLimits& gpu);

/// The most shared memory that a plan asks for.
[[nodiscard]] int most_shared_bytes(const GpuLimits& gpu);

}  // namespace tenure::detail
