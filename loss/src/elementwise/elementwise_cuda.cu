#include <algorithm>
#include <bit>

#include "elementwise_run.hpp"
#include "reduce/totals_cuda.cuh"

namespace tenure::detail {
namespace {

constexpr int kThreads = 256;
/// Keeps enough loads in flight to hide the latency of global memory.
constexpr int kPacksPerThread = 2;

/// The fast path, for one row whose operands are all 16-byte aligned after `head` elements.
template <class Run>
__global__ void __launch_bounds__(kThreads)
    packed_kernel(const __grid_constant__ ElementwiseJob job, int head) {
  constexpr int kPack = kPackSize<typename Run::Prediction>;
  constexpr std::int64_t kRound = std::int64_t{kThreads} * kPack;
  constexpr std::int64_t kTile = kRound * kPacksPerThread;
  const Run run(job);
  const std::int64_t tail = job.grid.columns - ((job.grid.columns - head) % kPack);

  Tally tally;
  for (std::int64_t first = head + (blockIdx.x * kTile) + (std::int64_t{threadIdx.x} * kPack);
       first < tail; first += gridDim.x * kTile) {
    typename Run::template Inputs<kPack> inputs[kPacksPerThread];
    TENURE_UNROLL
    for (int k = 0; k < kPacksPerThread; ++k) {
      const std::int64_t at = first + (k * kRound);
      inputs[k] = run.template load<kPack>(at < tail ? at : first);  // No branch between the loads.
    }
    TENURE_UNROLL
    for (int k = 0; k < kPacksPerThread; ++k) {
      const std::int64_t at = first + (k * kRound);
      if (at < tail) tally.loss += run.finish(at, inputs[k]);
    }
  }

  const auto thread = static_cast<int>(threadIdx.x);
  const std::int64_t single = thread < head ? thread : tail + (thread - head);
  if (blockIdx.x == 0 && single < job.grid.columns) tally.loss += run.template process<1>(single);
  reduce_and_store_partial<kThreads>(tally, job.totals);
}

/// Rows cut into segments, each for a team of neighbouring threads.
struct Segments {
  int lanes;
  int columns;
  std::int64_t per_row;
};

/// The operand that packs are aligned to. Scalar stores cost more than scalar loads.
__host__ __device__ const StridedRows& aligned_operand(const ElementwiseJob& job) {
  return job.gradient.data != nullptr ? job.gradient : job.predictions;
}

/// The general path, for any strides and alignment.
template <class Run>
__global__ void __launch_bounds__(kThreads, 4)
    strided_kernel(const __grid_constant__ ElementwiseJob job, Segments segments) {
  using T = typename Run::Prediction;
  const int lanes = segments.lanes;
  const std::int64_t teams = kThreads / lanes;
  Tally tally;
  for (std::int64_t segment = (blockIdx.x * teams) + (threadIdx.x / lanes);
       segment < job.grid.rows * segments.per_row; segment += gridDim.x * teams) {
    const std::int64_t row = segment / segments.per_row;
    const std::int64_t first = (segment - (row * segments.per_row)) * segments.columns;
    const auto count = std::min<std::int64_t>(segments.columns, job.grid.columns - first);
    const auto split =
        split_at<T>(phase_of(&aligned_operand(job).row<T>(row)[first]), static_cast<int>(count),
                    static_cast<int>(threadIdx.x % lanes), lanes);
    const Run run(job, row, first, split.head);
    split.for_each([&]<int N>(Width<N>, int at) { tally.loss += run.template process<N>(at); });
  }
  reduce_and_store_partial<kThreads>(tally, job.totals);
}

/// The `head` for `packed_kernel`, if it can take the job.
template <class Run>
std::optional<int> common_head(const ElementwiseJob& job) {
  using T = typename Run::Prediction;
  using Real = typename Run::Real;
  if (job.grid.rows != 1 || job.parameters.data != nullptr) return std::nullopt;
  const int head =
      split_at<T>(phase_of(static_cast<T*>(aligned_operand(job).data)), kPackSize<T>).head;
  const auto fits = [head]<class Element>(const StridedRows& operand, Element /*zero*/) {
    const Strip<const Element> strip{static_cast<const Element*>(operand.data), operand.step};
    return !strip || strip.packed_at(head).is_packed;
  };
  if (head <= job.grid.columns && fits(job.predictions, T{}) && fits(job.gradient, T{}) &&
      fits(job.targets, typename Run::Target{}) && fits(job.upstream, Real{}) &&
      fits(job.losses, Real{})) {
    return head;
  }
  return std::nullopt;
}

/// A thread gets at least two packs of a row, and at most eight of a segment.
Segments segments_for(const Grid& grid, int pack) {
  const auto wanted = std::bit_floor<std::uint64_t>(grid.columns / pack / 2);
  const int lanes = static_cast<int>(std::clamp<std::uint64_t>(wanted, 1, kWarpSize));
  const int columns = lanes * pack * 8;
  return {lanes, columns, divide_up(grid.columns, columns)};
}

}  // namespace

void run_on_cuda(const ElementwiseJob& job, const Stream& stream) {
  const CurrentDevice current(stream.device());
  visit_run(job, [&]<class Run>(std::type_identity<Run>) {
    if (const std::optional<int> head = common_head<Run>(job)) {
      constexpr int kTile = kThreads * kPacksPerThread * kPackSize<typename Run::Prediction>;
      launch_and_finalize(packed_kernel<Run>,
                          {blocks_for(divide_up(job.grid.columns, kTile)), kThreads}, job.totals,
                          stream, job, *head);
    } else {
      const Segments segments = segments_for(job.grid, kPackSize<typename Run::Prediction>);
      const std::int64_t tiles =
          divide_up(job.grid.rows * segments.per_row, kThreads / segments.lanes);
      launch_and_finalize(strided_kernel<Run>, {blocks_for(tiles), kThreads}, job.totals, stream,
                          job, segments);
    }
  });
}

}  // namespace tenure::detail
