// Runs the kernels of kernel.hpp through Thrust.
#pragma once

#include <cstdint>

#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/system/system_error.h>

#include <tenure/internal/cuda_call.hpp>
#include <tenure/internal/kernel.hpp>
#include <tenure/internal/strided_rows.hpp>
#include <tenure/memory/stream.hpp>

namespace tenure::detail {

template <class Cells>
struct CellAtIndex {
  Grid grid;
  Cells cells;

  __device__ void operator()(std::int64_t index) const {
    const std::int64_t row = grid.rows == 1 ? 0 : index / grid.columns;
    cells(row)(index - (row * grid.columns));
  }
};

struct CudaLoop {
  cudaStream_t stream;

  // for_each needs no scratch memory, and with par_nosync it never waits, so graphs can capture it.
  template <class Cells>
  void operator()(Grid grid, const Cells& cells) const {
    thrust::for_each_n(thrust::cuda::par_nosync.on(stream),
                       thrust::counting_iterator<std::int64_t>(0), grid.rows * grid.columns,
                       CellAtIndex<Cells>{grid, cells});
  }
};

template <class Kernel>
void launch_on_cuda(const Kernel& kernel, const Stream& stream) {
  const CurrentDevice current(stream.device());
  try {
    kernel.run(CudaLoop{stream.native()});
  } catch (const thrust::system_error& error) {
    throw_cuda_error(static_cast<cudaError_t>(error.code().value()), "launch a kernel");
  }
}

}  // namespace tenure::detail
