#pragma once

#include "column_sums.hpp"
#include "program.hpp"

namespace tenure::detail {

/// Adds a job of column_sums.hpp, with the memory for its partial sums.
template <class Job>
void add_column_sums(Program& program, Grid grid, const Job& job,
                     StreamId stream_id = StreamId::main) {
  using Kernel = ColumnSumsKernel<Job>;
  double* pairs = program.allocate<double>({Kernel::partial_count(grid), 2}).get();
  program.add_kernel(Kernel{job, grid, reinterpret_cast<Sums*>(pairs)}, stream_id);
}

}  // namespace tenure::detail
