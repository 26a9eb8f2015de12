#pragma once

#include <cstddef>
#include <exception>
#include <vector>

namespace tenure::detail::table {

/// Calls `work(index)` in parallel for each index below `count`. If several calls throw, it
/// rethrows for the lowest index, so that the message does not depend on thread timing.
template <class Work>
void parallel_for(std::size_t count, const Work& work) {
  std::vector<std::exception_ptr> failures(count);
#pragma omp parallel for schedule(dynamic) if (count > 1)
  for (std::size_t index = 0; index < count; ++index) {
    try {
      work(index);
    } catch (...) {
      failures[index] = std::current_exception();
    }
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace tenure::detail::table
