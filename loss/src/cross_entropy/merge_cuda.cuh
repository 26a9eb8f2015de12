// Reduces the softmax sums of row_sums.hpp across a team of lanes, a block or a cluster.
#pragma once

#include <cstdint>
#include <cstring>

#include <cub/util_ptx.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cuda/ptx>

#include "plan.hpp"

namespace tenure::detail {

__device__ __forceinline__ int lane_in_warp() { return static_cast<int>(threadIdx.x % kWarpSize); }

/// A butterfly all-reduce within each team of `lanes` adjacent threads, a power of two. The whole
/// warp must call it, since shuffles on part of a warp cost several times as much.
template <class Sums>
__device__ __forceinline__ Sums all_reduce_in_team(Sums sums, int lanes) {
  TENURE_UNROLL
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    if (distance >= lanes) break;
    sums.merge(cub::ShuffleIndex<kWarpSize>(sums, lane_in_warp() ^ distance, ~0U));
  }
  return sums;
}

/// For one arrival, and visible to the cluster. CUDA 12.4's <cuda/ptx> lacks both instructions.
__device__ __forceinline__ void init_mbarrier(const std::uint64_t* barrier) {
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(barrier));
  asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(address) : "memory");
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

/// A reduction across a cluster, or across a block that is in none. Every thread constructs one as
/// the kernel starts, and calls it once.
template <class Sums>
class ClusterReduce {
 public:
  __device__ __forceinline__ explicit ClusterReduce(int blocks) : blocks_(blocks) {
#if __CUDA_ARCH__ >= 900
    if (blocks_ == 1) return;
    if (threadIdx.x == 0) {
      init_mbarrier(&storage().arrivals);
    }
    __cluster_barrier_arrive_relaxed();
#endif
  }

  /// Only the block's first thread gets the result. The other warps return early.
  __device__ __forceinline__ Sums operator()(const Sums& own) const {
    using Reduce = cub::WarpReduce<Sums>;
    typename Reduce::TempStorage unused;  // A whole warp reduces by shuffles.
    const Sums of_warp = Reduce(unused).Reduce(own, [](Sums first, const Sums& second) {
      first.merge(second);
      return first;
    });
    Sums* of_warps = storage().of_warps.Alias();
    if (lane_in_warp() == 0) of_warps[threadIdx.x / kWarpSize] = of_warp;
    __syncthreads();
#if __CUDA_ARCH__ >= 900
    if (blocks_ > 1) __cluster_barrier_wait();  // Until every block's mbarrier is ready.
#endif
    if (threadIdx.x >= kWarpSize) return own;
    const Sums of_block = all_reduce_slots(of_warps, static_cast<int>(blockDim.x) / kWarpSize);
    if (blocks_ == 1) return of_block;
    all_gather_in_cluster(of_block);
    return all_reduce_slots(storage().of_blocks.Alias(), blocks_);
  }

 private:
  struct SharedStorage {
    cub::Uninitialized<Sums[LongRowsPlan::kMaxThreads / kWarpSize]> of_warps;
    alignas(8) cub::Uninitialized<Sums[LongRowsPlan::kMaxCluster]> of_blocks;
    std::uint64_t arrivals;  ///< An mbarrier that counts the bytes which reach `of_blocks`.
  };

  __device__ __forceinline__ static SharedStorage& storage() {
    __shared__ SharedStorage only;
    return only;
  }

  /// Reduces `count` slots of shared memory. Every lane of the warp gets the result.
  __device__ __forceinline__ static Sums all_reduce_slots(const Sums* slots, int count) {
    const int lanes = 1 << (32 - __clz(count - 1));
    const int slot = lane_in_warp() & (lanes - 1);
    return all_reduce_in_team(slot < count ? slots[slot] : Sums(), lanes);
  }

  /// Each block stores its sums into every block's shared memory and reads only its own, so it may
  /// exit at any time. Unlike a cluster barrier, this needs no fence on global memory.
  __device__ __forceinline__ void all_gather_in_cluster(
      [[maybe_unused]] const Sums& of_block) const {
#if __CUDA_ARCH__ >= 900
    namespace ptx = cuda::ptx;
    std::uint64_t* arrivals = &storage().arrivals;
    if (threadIdx.x == 0) {
      ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, arrivals,
                                     blocks_ * sizeof(Sums));
    }
    if (static_cast<int>(threadIdx.x) < blocks_) {
      const auto theirs = [](void* ours) {
        return static_cast<std::uint64_t*>(__cluster_map_shared_rank(ours, threadIdx.x));
      };
      static_assert(sizeof(Sums) % sizeof(std::uint64_t) == 0);
      std::uint64_t words[sizeof(Sums) / sizeof(std::uint64_t)];
      std::memcpy(words, &of_block, sizeof(Sums));
      std::uint64_t* slot = theirs(&storage().of_blocks.Alias()[__clusterRelativeBlockRank()]);
      for (const std::uint64_t word : words) ptx::st_async(slot++, word, theirs(arrivals));
    }
    while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster, arrivals, 0)) {
    }
#endif
  }

  int blocks_;
};

}  // namespace tenure::detail
