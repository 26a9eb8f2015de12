#include <map>
#include <mutex>

#include "launch_cuda.hpp"
#include "reduce/totals_cuda.cuh"

namespace tenure::detail {
namespace {

constexpr int kThreads = 256;
constexpr int kLabelsPerThread = 8;
constexpr std::int64_t kTile = std::int64_t{kThreads} * kLabelsPerThread;

/// It goes from the last tile to the first, so that the main pass finds its first labels in L2.
__global__ void __launch_bounds__(kThreads)
    divisor_kernel(const __grid_constant__ CrossEntropyJob job, std::int64_t tiles, Totals totals) {
  Tally tally;
  for (std::int64_t tile = tiles - 1 - blockIdx.x; tile >= 0; tile -= gridDim.x) {
    const std::int64_t first = (tile * kTile) + threadIdx.x;
    std::int64_t labels[kLabelsPerThread];
    TENURE_UNROLL
    for (std::int64_t k = 0; k < kLabelsPerThread; ++k) {
      labels[k] = job.labels[std::min(first + (k * kThreads), job.rows - 1)];
    }
    TENURE_UNROLL
    for (std::int64_t k = 0; k < kLabelsPerThread; ++k) {
      if (first + (k * kThreads) < job.rows) tally.loss += job.weight_in_mean(labels[k]);
    }
  }
  reduce_and_store_partial<kThreads>(tally, totals);
}

struct KnownLimits {
  std::mutex mutex;
  std::map<int, GpuLimits> by_device;
};

KnownLimits& known_limits() {
  static auto& known = *new KnownLimits;  // A static object's destructor may still queue a loss.
  return known;
}

}  // namespace

GpuLimits limits_of(Device device) {
  auto& [mutex, known] = known_limits();
  const std::scoped_lock lock(mutex);
  if (const auto found = known.find(device.index()); found != known.end()) return found->second;
  GpuLimits gpu{attribute_of(device, cudaDevAttrMultiProcessorCount),
                attribute_of(device, cudaDevAttrMaxSharedMemoryPerMultiprocessor), 1};
  if (attribute_of(device, cudaDevAttrClusterLaunch) != 0) gpu.cluster = largest_cluster(gpu);
  return known[device.index()] = gpu;
}

void assume_limits(Device device, const GpuLimits& gpu) {
  auto& [mutex, known] = known_limits();
  const std::scoped_lock lock(mutex);
  known[device.index()] = gpu;
}

void run_on_cuda(const CrossEntropyJob& job, const Stream& stream) {
  const CurrentDevice current(stream.device());
  const GpuLimits gpu = limits_of(stream.device());
  if (job.totals.counted_divisor != nullptr) {
    const Totals totals = job.divisor_totals();
    const std::int64_t tiles = divide_up(job.rows, kTile);
    // One block finalizes this many, with no fence.
    const unsigned blocks = blocks_for(tiles, Scratch::kGroupSize);
    launch_and_finalize(divisor_kernel, {blocks, kThreads}, totals, stream, job, tiles, totals);
  }

  const CrossEntropyPlan plan = plan_for(job, gpu);
  if (const auto* short_rows = std::get_if<ShortRowsPlan>(&plan)) {
    launch_short_rows(job, *short_rows, stream);
  } else {
    launch_long_rows(job, std::get<LongRowsPlan>(plan), gpu, stream);
  }
}

}  // namespace tenure::detail
