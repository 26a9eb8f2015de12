#pragma once

#include <cstddef>
#include <exception>
#include <vector>

namespace tenure::detail::table {

/// Calls `work(index)` for each index below `count`. Of several failures it throws the first, so
/// that the message does not depend on the threads.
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
