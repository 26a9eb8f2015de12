// The sizes here were tuned on an H200, with bench/losses.cpp; bench/sweep shows their effect.
#include "plan.hpp"

#include <algorithm>
#include <bit>

#include <tenure/internal/round_up.hpp>

namespace tenure::detail {
namespace {

/// A thread's share of a row. With less, the reduction and the per-row math outweigh the two
/// passes; with more, occupancy is too low to hide latency.
constexpr std::int64_t kBytesPerThread = 256;
/// A thread with a whole row needs no cross-thread reduction, and so may take a little more.
constexpr std::int64_t kLongestSoloRow = 320;
/// A tile holds at least a row for each warp, in the 48 KiB that every kernel may have.
constexpr std::int64_t kLongestShortRow = kWarpSize * kBytesPerThread;
/// A tile of this size amortizes a block's overhead for each tile.
constexpr std::int64_t kTileBytes = 20 << 10;

/// The bytes of one column in each operand that a kernel holds in shared memory.
struct ColumnBytes {
  std::int64_t logits;
  std::int64_t probabilities;
  std::int64_t log_softmax;

  [[nodiscard]] std::int64_t total() const { return logits + probabilities + log_softmax; }

  [[nodiscard]] SharedLayout layout(std::int64_t elements, std::int64_t label_bytes = 0) const {
    // One more vector lets each copy keep the alignment that it has in global memory.
    const auto room = [](std::int64_t bytes) {
      return bytes == 0 ? 0 : static_cast<int>(round_up(bytes, kVectorBytes)) + kVectorBytes;
    };
    SharedLayout layout{room(elements * logits)};
    layout.log_softmax = layout.probabilities + room(elements * probabilities);
    layout.labels = layout.log_softmax + room(elements * log_softmax);
    layout.bytes = layout.labels + room(label_bytes);
    return layout;
  }
};

/// The fewest parts, as a power of two up to `most`, of at most `part` bytes each.
std::int64_t parts_of(std::int64_t bytes, std::int64_t part, std::int64_t most) {
  return static_cast<std::int64_t>(
      std::bit_ceil<std::uint64_t>(std::min(divide_up(bytes, part), most)));
}

std::int64_t lanes_for(const CrossEntropyJob& job, const ColumnBytes& column,
                       const GpuLimits& gpu) {
  const std::int64_t row_bytes = job.classes * column.total();
  std::int64_t lanes =
      row_bytes <= kLongestSoloRow ? 1 : parts_of(row_bytes, kBytesPerThread, kWarpSize);
  // Two lanes on rows of odd lengths cause bank conflicts, which only 16-bit types can afford.
  if (lanes == 2 && column.logits > 2) lanes = 4;
  // Rows too few to fill the GPU finish sooner with more lanes.
  while (lanes < kWarpSize && row_bytes / lanes > kBytesPerThread / 4 &&
         job.rows * lanes < std::int64_t{gpu.multiprocessors} * ShortRowsPlan::kThreads) {
    lanes *= 2;
  }
  return lanes;
}

/// The row pitch in shared memory. Contiguous rows that are not whole vectors stay contiguous, to
/// be copied as one run. Other rows are vector-aligned, and an odd multiple of `lanes` vectors
/// apart, so that the teams of a warp avoid bank conflicts.
std::int64_t pitch_for(const CrossEntropyJob& job, const ColumnBytes& column, std::int64_t lanes) {
  const std::int64_t pack = kVectorBytes / column.logits;
  if (job.classes % pack != 0 && job.logits.pitch == job.classes) return job.classes;
  const std::int64_t vectors = divide_up(job.classes, pack);
  // Rows of two vectors lose less to conflicts than they would by being copied one by one.
  if (lanes * kVectorBytes >= kLineBytes || vectors == 2) return vectors * pack;
  return (divide_up(vectors, lanes) | 1) * lanes * pack;
}

ShortRowsPlan plan_short_rows(const CrossEntropyJob& job, const ColumnBytes& column,
                              const GpuLimits& gpu) {
  const std::int64_t lanes = lanes_for(job, column, gpu);
  const std::int64_t pitch = pitch_for(job, column, lanes);
  const std::int64_t teams = ShortRowsPlan::kThreads / lanes;
  const std::int64_t label_bytes = lanes == 1 ? sizeof(std::int64_t) : 0;

  constexpr std::int64_t kFewestTilesPerMultiprocessor = 16;
  const std::int64_t round_bytes = teams * ((pitch * column.total()) + label_bytes);
  const std::int64_t rounds =
      std::min((kTileBytes + (round_bytes / 2)) / round_bytes,
               job.rows / (teams * gpu.multiprocessors * kFewestTilesPerMultiprocessor));
  const std::int64_t rows = teams * std::max<std::int64_t>(rounds, 1);
  return {static_cast<int>(lanes), static_cast<int>(rows), static_cast<int>(pitch),
          column.layout(rows * pitch, rows * label_bytes)};
}

std::int64_t cluster_for(std::int64_t rows, std::int64_t row_bytes, const GpuLimits& gpu) {
  // With three blocks on a multiprocessor, one can fetch and one write while the third computes.
  std::int64_t cluster =
      parts_of(row_bytes, (gpu.shared_bytes / 3) - kBlockOverheadBytes, gpu.cluster);
  // Rows too few to fill the GPU finish sooner with more blocks.
  while (cluster < gpu.cluster && row_bytes / cluster > 2 * kLongestShortRow &&
         rows * cluster < gpu.multiprocessors) {
    cluster *= 2;
  }
  return cluster;
}

LongRowsPlan plan_long_rows(const CrossEntropyJob& job, const ColumnBytes& column,
                            const GpuLimits& gpu) {
  const std::int64_t row_bytes = job.classes * column.total();
  const std::int64_t cluster = cluster_for(job.rows, row_bytes, gpu);
  const std::int64_t line = kLineBytes / column.logits;
  const std::int64_t most_lines =
      (most_shared_bytes(gpu) - column.layout(1).bytes) / (line * column.total());
  const std::int64_t pieces = divide_up(job.classes, cluster * most_lines * line);
  const std::int64_t columns = round_up(divide_up(job.classes, cluster * pieces), line);
  // Each warp adds much overhead here, so a piece just over a whole number of warps gets no extra
  // one. Probabilities add about half to the work on a column.
  constexpr std::int64_t kBytesPerWarp = kWarpSize * kBytesPerThread * 9 / 8;
  const std::int64_t warps = std::min<std::int64_t>(
      divide_up(columns * (column.logits + (column.probabilities / 2)), kBytesPerWarp),
      LongRowsPlan::kMaxThreads / kWarpSize);

  // The prefetch distance. Much further ahead, L2 would evict the data before it is used.
  constexpr std::int64_t kBytesAheadPerMultiprocessor = 56 << 10;
  const std::int64_t rows_ahead =
      std::min<std::int64_t>(divide_up(gpu.multiprocessors * kBytesAheadPerMultiprocessor,
                                       cluster * columns * column.total()),
                             gpu.multiprocessors);
  return {
      static_cast<int>(warps * kWarpSize), static_cast<int>(cluster),    pieces,
      static_cast<int>(columns),           static_cast<int>(rows_ahead), column.layout(columns)};
}

}  // namespace

int most_shared_bytes(const GpuLimits& gpu) { return (gpu.shared_bytes / 2) - kBlockOverheadBytes; }

CrossEntropyPlan plan_for(const CrossEntropyJob& job, const GpuLimits& gpu) {
  const auto bytes_of = [](const StridedMatrix& matrix, DType type) {
    return matrix ? static_cast<std::int64_t>(size_of(type)) : 0;
  };
  ColumnBytes column{static_cast<std::int64_t>(size_of(job.logit_type)),
                     bytes_of(job.probabilities, job.probability_type),
                     bytes_of(job.log_softmax, job.logit_type)};
  if (job.classes * column.total() <= kLongestShortRow) return plan_short_rows(job, column, gpu);
  column.log_softmax = 0;  // Long rows are written straight to global memory.
  return plan_long_rows(job, column, gpu);
}

}  // namespace tenure::detail
