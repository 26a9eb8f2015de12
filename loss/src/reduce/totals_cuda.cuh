// Each block of a loss kernel leaves the tally of its items, and a second, small kernel adds those
// up in block order. So no sum depends on which block ran first, and no block waits on a fence.
#pragma once

#include <cstdint>

#include <cub/block/block_reduce.cuh>

#include <tenure/internal/cuda_call.hpp>
#include <tenure/internal/round_up.hpp>

#include "totals.hpp"

namespace tenure::detail {

/// For one thread of each block. A kernel that `continues` an earlier one, of at least as many
/// blocks, adds to its tallies.
__device__ inline void leave_tally(const Tally& tally, const Totals& totals,
                                   bool continues = false) {
  Tally& partial = totals.scratch->partials[blockIdx.x];
  if (continues) {
    partial = partial + tally;
  } else if (gridDim.x > 1) {
    partial = tally;
  } else {
    totals.write(tally);
  }
}

/// Only the block's first thread gets it. A barrier must lie between two calls.
template <int kThreads>
__device__ Tally tally_of_block(const Tally& own) {
  using Reduce = cub::BlockReduce<Tally, kThreads>;
  __shared__ typename Reduce::TempStorage storage;
  return Reduce(storage).Sum(own);
}

/// For all threads of a kernel, each with its own tally.
template <int kThreads>
__device__ void leave_block_tally(const Tally& own, const Totals& totals) {
  if (!totals.are_wanted()) return;
  const Tally tally = tally_of_block<kThreads>(own);
  if (threadIdx.x == 0) leave_tally(tally, totals);
}

/// Queued after a kernel of `count` blocks.
void add_up_tallies(unsigned count, const Totals& totals, cudaStream_t stream);

/// How many blocks share so many tiles of work, taking them in turn. The more blocks, the shorter
/// the time at the end in which the GPU is partly idle.
inline unsigned blocks_for(std::int64_t tiles) {
  if (tiles <= 1) return 1;
  return static_cast<unsigned>(divide_up(tiles, divide_up(tiles, Scratch::kPartials)));
}

struct LaunchShape {
  unsigned blocks;
  int threads;
  int shared_bytes = 0;
  int cluster = 1;
};

template <class... Parameters>
void launch_kernel(void (*kernel)(Parameters...), const LaunchShape& shape, cudaStream_t stream,
                   const std::type_identity_t<Parameters>&... arguments) {
  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {static_cast<unsigned>(shape.cluster), 1, 1};
  const cudaLaunchConfig_t launch{dim3(shape.blocks),
                                  dim3(shape.threads),
                                  static_cast<std::size_t>(shape.shared_bytes),
                                  stream,
                                  &cluster,
                                  shape.cluster > 1 ? 1U : 0U};
  check_cuda(cudaLaunchKernelEx(&launch, kernel, arguments...), "launch a loss");
}

/// Queues a kernel that leaves tallies, and what adds them up.
template <class Kernel, class... Arguments>
void launch_tallying(Kernel kernel, const LaunchShape& shape, const Totals& totals,
                     cudaStream_t stream, const Arguments&... arguments) {
  launch_kernel(kernel, shape, stream, arguments...);
  add_up_tallies(shape.blocks, totals, stream);
}

}  // namespace tenure::detail
