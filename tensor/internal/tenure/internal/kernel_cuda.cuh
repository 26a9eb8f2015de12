// Runs the kernels of kernel.hpp on a GPU.
#pragma once

#include <cstdint>

#include <cuda_runtime.h>

#include <tenure/internal/cuda_call.hpp>
#include <tenure/internal/early_launch.cuh>
#include <tenure/internal/kernel.hpp>
#include <tenure/internal/strided_rows.hpp>
#include <tenure/memory/stream.hpp>

namespace tenure::detail {

inline constexpr int kLoopThreads = 256;
inline constexpr int kMostTurns = 2;

template <class Cells>
__global__ void __launch_bounds__(kLoopThreads)
    each_cell_of(const Grid grid, const int turns, const __grid_constant__ Cells cells) {
  follow_earlier_kernel();
  const std::int64_t first = (std::int64_t{blockIdx.x} * turns * kLoopThreads) + threadIdx.x;
#pragma unroll
  for (int turn = 0; turn < kMostTurns; ++turn) {
    const std::int64_t index = first + (std::int64_t{turn} * kLoopThreads);
    if (turn == turns || index >= grid.rows * grid.columns) return;
    const std::int64_t row = grid.rows == 1 ? 0 : index / grid.columns;
    cells(row)(index - (row * grid.columns));
  }
}

/// Not Thrust's for_each, which would fail for an earlier error that the caller has dealt with.
struct CudaLoop {
  const Stream& stream;

  template <class Cells>
  void operator()(Grid grid, const Cells& cells) const {
    // Until the cells fill a large GPU, each has a thread.
    const int turns = grid.rows * grid.columns > (1 << 18) && !grid.is_vectors ? kMostTurns : 1;
    const std::int64_t blocks =
        divide_up(grid.rows * grid.columns, std::int64_t{turns} * kLoopThreads);
    if (blocks == 0) return;
    launch_early(each_cell_of<Cells>, {static_cast<unsigned>(blocks), kLoopThreads, 0, turns > 1},
                 stream, grid, turns, cells);
  }
};

template <class Kernel>
void launch_on_cuda(const Kernel& kernel, const Stream& stream) {
  const CurrentDevice current(stream.device());
  kernel.run(CudaLoop{stream});
}

}  // namespace tenure::detail
