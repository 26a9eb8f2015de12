// Opt-in: runs one function of yours over a grid, on the CPU or on a GPU.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>

#include <tenure/memory/error.hpp>
#include <tenure/tensor/detail/host_device.hpp>
#include <tenure/tensor/view.hpp>

#ifdef __CUDACC__
#include <tenure/memory/launch.cuh>
#endif

namespace tenure {

/// A matrix or a vector, as the function of `for_each_cell` sees it. A vector is one row.
template <class T>
struct CellView {
  T* data;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t row_stride;
  std::int64_t column_stride;

  TENURE_HOST_DEVICE T& operator()(std::int64_t row, std::int64_t column) const {
    return data[(row * row_stride) + (column * column_stride)];
  }
  /// In the first row.
  TENURE_HOST_DEVICE T& operator[](std::int64_t column) const { return (*this)(0, column); }
};

namespace detail {

template <class Argument>
auto as_cell_argument(LeaseSet& leases, Argument& argument) {
  if constexpr (TensorLike<Argument>) {
    const auto view = argument.view();
    using T = typename decltype(view)::element_type;
    const int rank = view.shape().rank();
    if (rank != 1 && rank != 2) {
      throw InvalidArgument("for_each_cell: a tensor must have one axis or two, not " +
                            std::to_string(rank));
    }
    leases.add(region_of(view), std::is_const_v<T> ? Access::read : Access::write);
    return CellView<T>{view.get(), rank == 1 ? 1 : view.shape()[0], view.shape()[rank - 1],
                       view.stride(0), view.stride(rank - 1)};
  } else {
    return argument;
  }
}

#ifdef __CUDACC__
template <class Function, class... Values>
__global__ void run_cells(std::int64_t count, std::int64_t columns, Function function,
                          Values... values) {
  const std::int64_t stride = std::int64_t{gridDim.x} * blockDim.x;
  for (auto at = (std::int64_t{blockIdx.x} * blockDim.x) + threadIdx.x; at < count; at += stride) {
    function(at / columns, at % columns, values...);
  }
}
#endif

}  // namespace detail

// The two versions have different names, so a program may have files of both kinds.
#ifdef __CUDACC__
inline namespace with_cuda {
#else
inline namespace without_cuda {
#endif

/// Queues `function(row, column, arguments...)` for each cell of a grid, in any order. A tensor or
/// view arrives as a `CellView`, and is tracked; other arguments are copied. Mark the function's
/// call operator `TENURE_HOST_DEVICE`. The CPU runs it on one thread.
///
/// On a GPU's stream, it throws `InvalidArgument` unless nvcc compiled the call.
template <class Function, class... Arguments>
void for_each_cell(const Stream& stream, std::int64_t rows, std::int64_t columns,
                   const Function& function, Arguments&&... arguments) {
  const std::int64_t count = Shape{rows, columns}.elements();
  detail::LeaseSet leases("for_each_cell", stream);
  const auto queue = [&](const auto&... values) {
    if (count == 0) return;
    if (!stream.device().is_cuda()) {
      stream.enqueue([rows, columns, function, values...] {
        for (std::int64_t row = 0; row < rows; ++row) {
          for (std::int64_t column = 0; column < columns; ++column)
            function(row, column, values...);
        }
      });
      return;
    }
#ifdef __CUDACC__
    constexpr std::int64_t kThreads = 256;
    const auto blocks =
        static_cast<unsigned>(std::min<std::int64_t>(((count - 1) / kThreads) + 1, 1 << 20));
    tenure::launch(stream, blocks, kThreads,
                   detail::run_cells<Function, std::remove_cvref_t<decltype(values)>...>, count,
                   columns, function, values...);
#else
    throw InvalidArgument("for_each_cell: to run on a GPU, the call must be compiled by nvcc");
#endif
  };
  queue(detail::as_cell_argument(leases, arguments)...);
}

}  // namespace with_cuda or without_cuda
}  // namespace tenure
