// Launches a kernel on either back end.
//
// A *kernel* is a small struct of raw pointers and sizes, whose `run(loop)` calls `loop(grid,
// cells)`. On the host or the device, `cells(row)` does the setup that a row shares, and
// `cells(row)(column)` does the work of one cell. The caller holds the operands' leases.
#pragma once

#include <algorithm>
#include <cstdint>

#include <tenure/internal/round_up.hpp>
#include <tenure/internal/strided_rows.hpp>
#include <tenure/internal/subnormals.hpp>
#include <tenure/memory/stream.hpp>

namespace tenure::detail {

inline constexpr bool kHasCuda = TENURE_HAS_CUDA != 0;

/// Defined in kernel_cuda.cuh, and instantiated for each kernel in its module's CUDA file.
template <class Kernel>
void launch_on_cuda(const Kernel& kernel, const Stream& stream);

/// Follows a kernel in its header. It instantiates the kernel for CUDA in the one file of the
/// module that defines `TENURE_INSTANTIATES_KERNELS`. Without it, the link fails.
#ifdef TENURE_INSTANTIATES_KERNELS
#define TENURE_KERNEL(...) template void launch_on_cuda(const __VA_ARGS__&, const Stream&)
#else
#define TENURE_KERNEL(...) extern template void launch_on_cuda(const __VA_ARGS__&, const Stream&)
#endif

/// Below this many cells, waking other threads costs more than it saves.
inline constexpr std::int64_t kCellsWorthThreads = 1 << 14;

struct CpuLoop {
  Subnormals subnormals;

  template <class Cells>
  void operator()(Grid grid, const Cells& cells) const {
    constexpr std::int64_t kTile = 4096;
    const std::int64_t tiles_per_row = divide_up(grid.columns, kTile);
#ifdef _OPENMP  // CUDA files see this loop too, and never run it.
    const bool is_large = grid.rows * grid.columns * grid.cell_size >= kCellsWorthThreads;
#pragma omp parallel if (is_large)
#endif
    {
      const SubnormalScope scope(subnormals);
#ifdef _OPENMP
#pragma omp for schedule(static) nowait
#endif
      for (std::int64_t tile = 0; tile < grid.rows * tiles_per_row; ++tile) {
        const std::int64_t first = tile % tiles_per_row * kTile;
        const std::int64_t last = std::min(first + kTile, grid.columns);
        const auto cell = cells(tile / tiles_per_row);
        for (std::int64_t column = first; column < last; ++column) cell(column);
      }
    }
  }
};

/// The one branch between the back ends. The caller holds the leases.
template <class OnCuda, class OnCpu>
void dispatch(const Stream& stream, const OnCuda& queue_on_cuda, const OnCpu& run_on_cpu) {
  if constexpr (kHasCuda) {
    if (stream.device().is_cuda()) return queue_on_cuda(stream);
  }
  stream.enqueue(run_on_cpu);
}

/// `subnormals` is for the CPU alone.
template <class Kernel>
void launch(const Kernel& kernel, const Stream& stream, Subnormals subnormals = Subnormals::kept) {
  dispatch(
      stream, [&](const auto& gpu) { launch_on_cuda(kernel, gpu); },
      [kernel, subnormals] { kernel.run(CpuLoop{subnormals}); });
}

}  // namespace tenure::detail
