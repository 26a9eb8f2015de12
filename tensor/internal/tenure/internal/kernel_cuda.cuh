// Runs the kernels of kernel.hpp on a GPU.
#pragma once

#include <cstdint>

#include <cuda_runtime.h>

#include <tenure/internal/cuda_call.hpp>
#include <tenure/internal/kernel.hpp>
#include <tenure/internal/strided_rows.hpp>
#include <tenure/memory/stream.hpp>

namespace tenure::detail {

inline constexpr int kLoopThreads = 256;
inline constexpr int kLoopCellsPerBlock = 2 * kLoopThreads;

template <class Cells>
__global__ void __launch_bounds__(kLoopThreads)
    each_cell_of(const Grid grid, const __grid_constant__ Cells cells) {
  const std::int64_t first = (std::int64_t{blockIdx.x} * kLoopCellsPerBlock) + threadIdx.x;
#pragma unroll
  for (int turn = 0; turn < kLoopCellsPerBlock; turn += kLoopThreads) {
    const std::int64_t index = first + turn;
    if (index >= grid.rows * grid.columns) return;
    const std::int64_t row = grid.rows == 1 ? 0 : index / grid.columns;
    cells(row)(index - (row * grid.columns));
  }
}

/// Not Thrust's for_each, which would fail for an earlier error that the caller has dealt with.
struct CudaLoop {
  cudaStream_t stream;

  template <class Cells>
  void operator()(Grid grid, const Cells& cells) const {
    const std::int64_t blocks = divide_up(grid.rows * grid.columns, kLoopCellsPerBlock);
    if (blocks == 0) return;
    const cudaLaunchConfig_t config{.gridDim = dim3(static_cast<unsigned>(blocks)),
                                    .blockDim = dim3(kLoopThreads),
                                    .stream = stream};
    check_cuda(cudaLaunchKernelEx(&config, each_cell_of<Cells>, grid, cells), "launch a kernel");
  }
};

template <class Kernel>
void launch_on_cuda(const Kernel& kernel, const Stream& stream) {
  const CurrentDevice current(stream.device());
  kernel.run(CudaLoop{stream.native()});
}

}  // namespace tenure::detail
