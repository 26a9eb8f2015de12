// On few rows, a step takes the path that should be the fastest. The choice must not depend on
// timing, or results would not repeat. So these estimates, in microseconds, are fitted
// to an H200's times for 18 networks, from 8-8-2 to 2048-2048-10, on 1 to 1,024 rows.
#include "path_choice.hpp"

#include <algorithm>
#include <span>

#include "products/thin.hpp"
#include "small/small.hpp"
#include "small/small_plan.hpp"

namespace tenure::detail {
namespace {

std::span<const ChainLayer> layers_of(const FusedJob& job) {
  return std::span(job.layers).first(job.depth);
}

double weights_in(const FusedJob& job) {
  double count = 0;
  for (const ChainLayer& layer : layers_of(job)) count += 1.0 * layer.inputs * layer.outputs;
  return count;
}

/// Each phase takes as long as the block with the most tiles.
double time_on_small(const FusedJob& job, int rows, int blocks) {
  constexpr int kSide = SmallScratch::kTileRows;
  const int row_tiles = divide_up(rows, kSide);
  const auto product = [](int rounds, int length) { return rounds * (1.33 + (0.0031 * length)); };
  const auto rounds_for = [&](int width) {
    return divide_up(row_tiles * divide_up(width, kSide), blocks);
  };
  double time = 3.4 + (1.05 * job.depth);
  int update_tiles = 0;
  for (const ChainLayer& layer : layers_of(job)) {
    update_tiles += divide_up(layer.outputs, 8) * (divide_up(layer.inputs, kSide) + 1);
    if (&layer == &job.last()) break;
    time += product(rounds_for(layer.outputs), layer.inputs);
    if (&layer != job.layers) time += product(rounds_for(layer.inputs), layer.outputs);
  }
  const ChainLayer& last = job.last();
  double finish = product(divide_up(last.outputs, kSide), last.inputs);
  finish += 0.01 * last.outputs * std::min(rows, kSide);
  if (job.depth > 1) finish += 0.038 * divide_up(last.inputs, 128) * (last.outputs + 8);
  const int stagers = blocks > row_tiles ? blocks - row_tiles : blocks;
  time += (finish * divide_up(row_tiles, blocks)) +
          (0.83 * divide_up(job.layers[0].inputs, 1024) * divide_up(rows, 2 * stagers)) +
          (divide_up(update_tiles, 16 * blocks) * (3.75 + (0.016 * rows)));
  // The operands of a long step outgrow the caches.
  return time + (std::max(0.0, time - 110) / 2);
}

// The other paths take the longer of the host's time and the GPU's.

double time_on_narrow(const FusedJob& job, int gemms) {
  return std::max(13.0 + (12 * gemms), 11.5 + (weights_in(job) / 2900));
}

double time_on_general(const FusedJob& job, int rows, int multiprocessors, Precision precision) {
  const bool is_exact = precision == Precision::fp32;
  const double work = weights_in(job) * (10.5e-6 + (rows * (is_exact ? 119e-9 : 60e-9)));
  double on_gpu = work * 132 / multiprocessors;
  double on_host = 22;
  for (const ChainLayer& layer : layers_of(job)) {
    const bool is_thin = std::max(layer.inputs, layer.outputs) <= kMaxThinWidth;
    on_host += is_thin ? 7.5 : 32;
    on_gpu += (is_exact ? 11 + (rows * 0.004) : 7 + (rows * 0.002)) +
              (is_thin ? layer.inputs * 0.007 : 0);
  }
  return std::max(on_host, on_gpu);
}

}  // namespace

Path choose_path(const DeviceModel& device_model, std::int64_t rows, bool is_step,
                 bool has_weights) {
  if (rows <= 0) return Path::general;
  const Path other = device_model.narrow.obstacle() ? Path::general : Path::narrow;
  if (!is_step || has_weights || !small_can_take(device_model, rows)) return other;

  const FusedJob& job = device_model.small_chain.value();
  const int multiprocessors = device_model.gpu.multiprocessors;
  const auto few_rows = static_cast<int>(rows);
  // Where it is close, narrow is better, as it serves all batches alike.
  const double limit =
      other == Path::narrow
          ? 0.92 * time_on_narrow(job, device_model.narrow.gemms_left())
          : time_on_general(job, few_rows, multiprocessors, device_model.context.precision);
  return time_on_small(job, few_rows, multiprocessors) < limit ? Path::small_batch : other;
}

}  // namespace tenure::detail
