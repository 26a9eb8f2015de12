// Runs a loss kernel over its items and sums their losses, in an order that the shape alone fixes.
#pragma once

#include <algorithm>
#include <array>
#include <numeric>

#include "kernels.hpp"
#include "tensor/src/launch.hpp"

namespace tenure::detail {

/// Instantiated for each kernel in reduce_cuda.cu.
template <class Kernel>
void reduce_on_cuda(const Kernel& kernel, const Stream& stream);

template <class Kernel>
void reduce_on_cpu(const Kernel& kernel) {
  constexpr std::int64_t kChunks = 128;
  const LossOutputs& out = kernel.out;
  const std::int64_t chunk_items = (out.items / kChunks) + 1;
  std::array<double, kChunks> sums{};

#pragma omp parallel for schedule(static) if (out.items * kernel.item_width() >= kCellsWorthThreads)
  for (std::int64_t chunk = 0; chunk < kChunks; ++chunk) {
    SoloTeam<double> team;
    double sum = 0;
    const std::int64_t end = std::min((chunk + 1) * chunk_items, out.items);
    for (std::int64_t index = chunk * chunk_items; index < end; ++index) {
      const float loss = kernel.item(team, index);
      if (out.item_losses != nullptr) out.item_losses[index] = loss;
      sum += loss;
    }
    sums[chunk] = sum;
  }
  if (out.total != nullptr) {
    *out.total =
        static_cast<float>(std::accumulate(sums.begin(), sums.end(), 0.0) * out.total_scale);
  }
}

template <class Kernel>
void reduce(const Kernel& kernel, const Stream& stream) {
  if constexpr (kHasCuda) {
    if (stream.device().is_cuda()) return reduce_on_cuda(kernel, stream);
  }
  stream.enqueue([kernel] { reduce_on_cpu(kernel); });
}

}  // namespace tenure::detail
