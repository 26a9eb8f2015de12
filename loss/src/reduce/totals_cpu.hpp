#pragma once

#include <algorithm>
#include <array>
#include <numeric>

#include <tenure/internal/kernel.hpp>
#include <tenure/internal/round_up.hpp>

#include "totals.hpp"

namespace tenure::detail {

/// Adds up `tally_of(index)` over `count` pieces of work of about `width` elements each, in an
/// order that does not depend on the number of threads.
template <class TallyOf>
void total_on_cpu(std::int64_t count, std::int64_t width, const Totals& totals,
                  const TallyOf& tally_of) {
  constexpr std::int64_t kChunks = 128;
  constexpr std::int64_t kCellsForElement = 16;  // Each costs an exponential or a sum in double.
  const bool is_large = count * width >= kCellsWorthThreads / kCellsForElement;
  const std::int64_t chunk_size = divide_up(count, kChunks);
  std::array<Tally, kChunks> tallies{};

#pragma omp parallel for schedule(static, 1) if (is_large)
  for (std::int64_t chunk = 0; chunk < kChunks; ++chunk) {
    Tally tally;
    const std::int64_t end = std::min((chunk + 1) * chunk_size, count);
    for (std::int64_t index = chunk * chunk_size; index < end; ++index) {
      tally = tally + tally_of(index);
    }
    tallies[chunk] = tally;
  }
  totals.write(std::accumulate(tallies.begin(), tallies.end(), Tally()));
}

}  // namespace tenure::detail
