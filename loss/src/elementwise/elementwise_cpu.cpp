#include <algorithm>

#include "elementwise_run.hpp"
#include "reduce/totals_cpu.hpp"

namespace tenure::detail {

void run_on_cpu(const ElementwiseJob& job) {
  constexpr std::int64_t kRun = 2048;
  const std::int64_t columns = job.grid.columns;
  const std::int64_t runs_per_row = divide_up(columns, kRun);
  visit_run(job, [&]<class Run>(std::type_identity<Run>) {
    const auto tally_of = [&](std::int64_t index) {
      const std::int64_t first = index % runs_per_row * kRun;
      const Run run(job, index / runs_per_row, first, 0);
      const std::int64_t count = std::min(kRun, columns - first);
      Tally tally;
      for (std::int64_t at = 0; at < count; ++at) tally.loss += run.template process<1>(at);
      return tally;
    };
    total_on_cpu(job.grid.rows * runs_per_row, std::min(kRun, columns), job.totals, tally_of);
  });
}

}  // namespace tenure::detail
