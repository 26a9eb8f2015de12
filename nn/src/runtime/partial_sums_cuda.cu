#include <cuda_runtime.h>

#include <tenure/internal/early_launch.cuh>

#include "partial_sums.hpp"

namespace tenure::detail {
namespace {

/// A block sums so many floats, all of one parameter. Each thread takes four of them, from every
/// `kSlices`-th partial gradient.
constexpr int kFloats = kSlotAlignment;
constexpr int kSlices = 32;
constexpr int kThreads = kFloats / 4 * kSlices;

__device__ void sum_gradients(const PartialSums& all, int first) {
  __shared__ float4 slices[kSlices][kFloats / 4];
  const auto thread = static_cast<int>(threadIdx.x);
  int index = 0;
  while (index + 1 < all.part_count && all.parts[index + 1].partial_offset <= first) ++index;
  const PartialSums::Part part = all.parts[index];
  const int start = first - part.partial_offset;

  const int slice = thread / (kFloats / 4);
  const int quarter = thread % (kFloats / 4);
  float4 sums{};
  if (start + (4 * quarter) < part.size) {
    const float4* own = reinterpret_cast<const float4*>(all.partials + first) + quarter;
#pragma unroll 5
    for (int block = slice; block < all.blocks; block += kSlices) {
      const float4 more = own[std::int64_t{block} * (all.partial_size / 4)];
      sums = {sums.x + more.x, sums.y + more.y, sums.z + more.z, sums.w + more.w};
    }
  }
  slices[slice][quarter] = sums;
  __syncthreads();

  const int cell = start + thread;
  if (thread >= kFloats || cell >= part.size || cell % part.pitch >= part.columns) return;
  float sum = 0;
  for (const auto& floats : slices) sum += reinterpret_cast<const float*>(floats)[thread];
  float& gradient = part.gradient[cell];
  gradient = all.accumulates ? gradient + sum : sum;
}

__device__ double warp_sum(double value) {
  for (int gap = kWarpSize / 2; gap > 0; gap /= 2) value += __shfl_xor_sync(~0U, value, gap);
  return value;
}

__device__ void sum_losses(const PartialSums& all) {
  __shared__ double of_warps[kThreads / kWarpSize];
  const auto thread = static_cast<int>(threadIdx.x);
  double sum = 0;
#pragma unroll 4
  for (int index = thread; index < all.loss_count; index += kThreads) sum += all.losses[index];
  sum = warp_sum(sum);
  if (thread % kWarpSize == 0) of_warps[thread / kWarpSize] = sum;
  __syncthreads();
  if (thread >= kWarpSize) return;
  sum = warp_sum(thread < kThreads / kWarpSize ? of_warps[thread] : 0);
  if (thread != 0) return;
  *all.mean_loss = static_cast<float>(sum);
  if (all.finalize.state != nullptr) all.finalize.finalize();
}

// A multiprocessor of sm_75 holds only 1,024 threads.
#if __CUDA_ARCH__ == 750
constexpr int kResidentBlocks = 2;
#else
constexpr int kResidentBlocks = 3;
#endif

__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    sum_partials(const __grid_constant__ PartialSums all) {
  follow_earlier_kernel();
  if (blockIdx.x > 0) {
    sum_gradients(all, (static_cast<int>(blockIdx.x) - 1) * kFloats);
  } else if (all.losses != nullptr) {
    sum_losses(all);
  }
}

}  // namespace

void launch_partial_sums(const PartialSums& sums, const Stream& stream) {
  const DeviceScope current(stream.device());
  launch_early(sum_partials, {dim3(1 + (sums.partial_size / kFloats)), kThreads}, stream, sums);
}

}  // namespace tenure::detail
