#pragma once

#include "column_sums.hpp"
#include "program.hpp"

namespace tenure::detail {

/// Adds a job of column_sums.hpp, with the memory for its partial sums.
template <class Job>
void add_column_sums(Program& program, Grid grid, const Job& job,
                     StreamId stream_id = StreamId::main) {
  using Kernel = ColumnSumsKernel<Job>;
  program.add_kernel(Kernel{job, grid, program.allocate_array<Sums>(Kernel::partial_count(grid))},
                     stream_id);
}

}  // namespace tenure::detail
