// One launch for a loss, its gradient and its total. Each block sums its own items, and the block
// that finishes last adds up those sums, in block order.
#include <algorithm>

#include <cub/block/block_reduce.cuh>
#include <cub/util_ptx.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "kernels.hpp"
#include "memory/src/cuda_call.hpp"

namespace tenure::detail {
namespace {

constexpr int kBlockSize = 512;
constexpr int kWarpSize = 32;

/// `Lanes` neighbouring threads of one warp.
template <int Lanes>
struct WarpTeam {
  using Sum = float;
  static constexpr int kSize = Lanes;

  __device__ static int lane() { return static_cast<int>(threadIdx.x % Lanes); }

  template <class T, class Op>
  __device__ static T reduce(T value, Op op) {
    using Reduce = cub::WarpReduce<T, Lanes>;
    __shared__ typename Reduce::TempStorage storage[kBlockSize / Lanes];
    const T result = Reduce(storage[threadIdx.x / Lanes]).Reduce(value, op);
    const unsigned members = (~0U >> (kWarpSize - Lanes)) << ((threadIdx.x % kWarpSize) - lane());
    return cub::ShuffleIndex<Lanes>(result, 0, members);
  }
};

struct BlockTeam {
  using Sum = float;
  static constexpr int kSize = kBlockSize;

  __device__ static int lane() { return static_cast<int>(threadIdx.x); }

  template <class T, class Op>
  __device__ static T reduce(T value, Op op) {
    using Reduce = cub::BlockReduce<T, kBlockSize>;
    __shared__ typename Reduce::TempStorage storage;
    __shared__ cub::Uninitialized<T> shared;
    const T result = Reduce(storage).Reduce(value, op);
    if (threadIdx.x == 0) shared.Alias() = result;
    __syncthreads();
    const T everyones = shared.Alias();
    __syncthreads();  // The next call overwrites both.
    return everyones;
  }
};

struct Plus {
  __device__ double operator()(double a, double b) const { return a + b; }
};

__device__ void finish_total(double thread_sum, const LossOutputs& out) {
  double sum = BlockTeam::reduce(thread_sum, Plus());
  if (gridDim.x > 1) {
    bool is_last = false;
    if (threadIdx.x == 0) {
      out.partials->sums[blockIdx.x] = sum;
      __threadfence();
      // The count wraps to 0 at the last block, ready for the next launch.
      is_last = atomicInc(&out.partials->written, gridDim.x - 1) == gridDim.x - 1;
      __threadfence();
    }
    if (__syncthreads_or(static_cast<int>(is_last)) == 0) return;

    double share = 0;
    for (unsigned block = threadIdx.x; block < gridDim.x; block += kBlockSize) {
      share += __ldcg(&out.partials->sums[block]);  // Past L1, which other blocks do not write to.
    }
    sum = BlockTeam::reduce(share, Plus());
  }
  if (threadIdx.x == 0) *out.total = static_cast<float>(sum * out.total_scale);
}

template <class Team, class Kernel>
__global__ void __launch_bounds__(kBlockSize) loss_kernel(const __grid_constant__ Kernel kernel) {
  constexpr std::int64_t kTeamsPerBlock = kBlockSize / Team::kSize;
  const LossOutputs& out = kernel.out;
  Team team;
  double sum = 0;
  for (std::int64_t index = (blockIdx.x * kTeamsPerBlock) + (threadIdx.x / Team::kSize);
       index < out.items; index += gridDim.x * kTeamsPerBlock) {
    const float loss = kernel.item(team, index);
    if (team.lane() != 0) continue;
    if (out.item_losses != nullptr) out.item_losses[index] = loss;
    sum += loss;
  }
  if (out.total != nullptr) finish_total(sum, out);
}

template <class Team, class Kernel>
void launch_teams(const Kernel& kernel, const Stream& stream) {
  constexpr std::int64_t kTeamsPerBlock = kBlockSize / Team::kSize;
  const auto blocks = std::clamp<std::int64_t>(
      (kernel.out.items + kTeamsPerBlock - 1) / kTeamsPerBlock, 1, Partials::kCapacity);
  const cudaLaunchConfig_t launch{
      dim3(static_cast<unsigned>(blocks)), dim3(kBlockSize), 0, stream.native(), nullptr, 0};
  check_cuda(cudaLaunchKernelEx(&launch, loss_kernel<Team, Kernel>, kernel), "launch a loss");
}

}  // namespace

template <class Kernel>
// NOLINTNEXTLINE(misc-use-internal-linkage): reduce.hpp declares it.
void reduce_on_cuda(const Kernel& kernel, const Stream& stream) {
  const CurrentDevice current(stream.device());
  if constexpr (!Kernel::kSharesItems) {
    launch_teams<SoloTeam<float>>(kernel, stream);
  } else if (kernel.item_width() <= 32) {
    launch_teams<WarpTeam<4>>(kernel, stream);
  } else if (kernel.item_width() <= 2048) {
    launch_teams<WarpTeam<kWarpSize>>(kernel, stream);
  } else {
    launch_teams<BlockTeam>(kernel, stream);
  }
}

template void reduce_on_cuda(const CrossEntropyKernel&, const Stream&);
template void reduce_on_cuda(const ElementwiseKernel<SquaredError>&, const Stream&);
template void reduce_on_cuda(const ElementwiseKernel<BinaryCrossEntropy>&, const Stream&);

}  // namespace tenure::detail
