// Merges the sums of row_sums.hpp across a team, a block or a cluster.
#pragma once

#include <cstdint>
#include <cstring>

#include <cub/util_ptx.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cuda/ptx>

#include "plan.hpp"

namespace tenure::detail {

__device__ __forceinline__ int lane_in_warp() { return static_cast<int>(threadIdx.x % kWarpSize); }

/// Across each `lanes` neighbouring threads, a power of two, who all get the result. The whole warp
/// calls it, since shuffles among a part of one cost several times as much.
template <class Sums>
__device__ __forceinline__ Sums merge_in_team(Sums sums, int lanes) {
  TENURE_UNROLL
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    if (distance >= lanes) break;
    sums.merge(cub::ShuffleIndex<kWarpSize>(sums, lane_in_warp() ^ distance, ~0U));
  }
  return sums;
}

/// Across all threads of a cluster, or of a block that is in none. Every thread makes one as the
/// kernel starts, and calls it once.
template <class Sums>
class ClusterMerge {
 public:
  __device__ __forceinline__ explicit ClusterMerge(int blocks) : blocks_(blocks) {
#if __CUDA_ARCH__ >= 900
    if (blocks_ == 1) return;
    if (threadIdx.x == 0) {
      cuda::ptx::mbarrier_init(&mailbox().arrivals, 1);
      cuda::ptx::fence_mbarrier_init(cuda::ptx::sem_release, cuda::ptx::scope_cluster);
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
    Sums* of_warps = mailbox().of_warps.Alias();
    if (lane_in_warp() == 0) of_warps[threadIdx.x / kWarpSize] = of_warp;
    __syncthreads();
#if __CUDA_ARCH__ >= 900
    if (blocks_ > 1) __cluster_barrier_wait();  // Until every block's mailbox is ready.
#endif
    if (threadIdx.x >= kWarpSize) return own;
    const Sums of_block = merge_slots(of_warps, static_cast<int>(blockDim.x) / kWarpSize);
    if (blocks_ == 1) return of_block;
    swap_with_cluster(of_block);
    return merge_slots(mailbox().of_blocks.Alias(), blocks_);
  }

 private:
  struct Mailbox {
    cub::Uninitialized<Sums[LongRowsPlan::kMaxThreads / kWarpSize]> of_warps;
    alignas(8) cub::Uninitialized<Sums[LongRowsPlan::kMaxCluster]> of_blocks;
    std::uint64_t arrivals;  ///< A barrier that counts the bytes which reach `of_blocks`.
  };

  __device__ __forceinline__ static Mailbox& mailbox() {
    __shared__ Mailbox only;
    return only;
  }

  /// Every lane of the warp gets the result.
  __device__ __forceinline__ static Sums merge_slots(const Sums* slots, int count) {
    const int lanes = 1 << (32 - __clz(count - 1));
    const int slot = lane_in_warp() & (lanes - 1);
    return merge_in_team(slot < count ? slots[slot] : Sums(), lanes);
  }

  /// Each block sends its sums to all, and reads only its own memory, so it may end at any time.
  /// Unlike a cluster barrier, this needs no fence on device memory.
  __device__ __forceinline__ void swap_with_cluster([[maybe_unused]] const Sums& of_block) const {
#if __CUDA_ARCH__ >= 900
    namespace ptx = cuda::ptx;
    std::uint64_t* arrivals = &mailbox().arrivals;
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
      std::uint64_t* slot = theirs(&mailbox().of_blocks.Alias()[__clusterRelativeBlockRank()]);
      for (const std::uint64_t word : words) ptx::st_async(slot++, word, theirs(arrivals));
    }
    while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster, arrivals, 0)) {
    }
#endif
  }

  int blocks_;
};

}  // namespace tenure::detail
