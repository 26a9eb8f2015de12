#include <tenure/internal/early_launch.cuh>

#include "totals_cuda.cuh"

namespace tenure::detail {
namespace {

constexpr int kThreads = 256;
constexpr unsigned kGroupSize = Scratch::kGroupSize;
static_assert(Scratch::kGroups <= kThreads);

/// Each block adds up a group of partials, and the one that finishes last adds up the groups.
__global__ void __launch_bounds__(kThreads) finalize_kernel(unsigned count, Totals totals) {
  await_earlier_kernel();
  Scratch& scratch = *totals.scratch;
  Tally tally;
  TENURE_UNROLL
  for (unsigned round = 0; round < kGroupSize / kThreads; ++round) {
    const unsigned index = (blockIdx.x * kGroupSize) + (round * kThreads) + threadIdx.x;
    tally = tally + (index < count ? scratch.partials[index] : Tally());
  }
  tally = block_reduce<kThreads>(tally);

  if (gridDim.x > 1) {
    bool is_last = false;
    if (threadIdx.x == 0) {
      scratch.groups[blockIdx.x] = tally;
      __threadfence();
      is_last = atomicInc(&scratch.groups_written, gridDim.x - 1) == gridDim.x - 1;  // Wraps to 0.
      __threadfence();
    }
    if (__syncthreads_or(static_cast<int>(is_last)) == 0) return;
    tally = block_reduce<kThreads>(threadIdx.x < gridDim.x ? scratch.groups[threadIdx.x] : Tally());
  }
  if (threadIdx.x == 0) totals.write(tally);
}

}  // namespace

void launch_finalize(unsigned count, const Totals& totals, const Stream& stream) {
  if (count == 1 || !totals.are_wanted()) return;
  launch_early(finalize_kernel, {std::max(divide_up(count, kGroupSize), 1U), kThreads}, stream,
               count, totals);
}

}  // namespace tenure::detail
