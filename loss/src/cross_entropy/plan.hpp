// How a GPU's threads share the rows of a cross-entropy. Every plan holds its rows in shared memory
// between the two passes over them, as far as they fit, so that device memory is read once.
//
// The plan follows from the shape and the GPU, never from a timing, so that results repeat.
#pragma once

#include <cstdint>
#include <variant>

#include "job.hpp"

namespace tenure::detail {

/// What CUDA and a kernel's own variables take of a block's shared memory, at most.
inline constexpr int kBlockOverheadBytes = 2560;

struct GpuLimits {
  int multiprocessors;
  /// Of one multiprocessor.
  int shared_bytes;
  /// The most blocks in a cluster: a power of two, and 1 before sm_90.
  int cluster;
};

/// Where a block's copies of the operands lie in its shared memory, in bytes. The logits are first.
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
  /// From row to row in shared memory, in elements.
  int pitch;
  SharedLayout shared;
};

/// The blocks of a cluster take one row, in pieces. A block with several holds only one at a time,
/// and reads the others twice.
struct LongRowsPlan {
  static constexpr int kMaxThreads = 256;
  static constexpr int kMaxCluster = 16;

  int threads;
  int cluster;  ///< A power of two.
  std::int64_t pieces_per_block;
  int piece_columns;
  /// A block asks L2 for its piece of the row so many further on.
  int rows_ahead;
  SharedLayout shared;
};

using CrossEntropyPlan = std::variant<ShortRowsPlan, LongRowsPlan>;

[[nodiscard]] CrossEntropyPlan plan_for(const CrossEntropyJob& job, const GpuLimits& gpu);

/// The most shared memory that a plan asks for.
[[nodiscard]] int most_shared_bytes(const GpuLimits& gpu);

}  // namespace tenure::detail
