#include <algorithm>
#include <bit>
#include <cstdlib>
#include <span>
#include <utility>

#include "narrow.hpp"

namespace tenure::detail {
namespace {

constexpr int kSide = NarrowLayout::kSide;
constexpr int kFloat = sizeof(float);
/// What the driver keeps of a multiprocessor's shared memory for each block.
constexpr int kReservedBytes = 1024;

NarrowLayout lay_out(const FusedJob& job, bool trains, int warps, int rows) {
  NarrowLayout layout{.threads = warps * 32, .tile_rows = rows};
  const auto place = [&layout](int bytes) {
    return std::exchange(layout.shared_bytes, layout.shared_bytes + round_up(bytes, 16));
  };
  const std::span layers(job.layers, job.depth);
  // Inference needs two layers' inputs at a time, not all.
  const int widest =
      NarrowLayout::pitch_of(std::ranges::max(layers, {}, &ChainLayer::inputs).inputs);
  const int turns_at = place(trains ? 0 : 2 * rows * widest);

  for (int index = 0; index < job.depth; ++index) {
    const ChainLayer& layer = layers[index];
    const int outputs = round_up(layer.outputs, index + 1 == job.depth ? 16 : kSide);
    const int input_pitch = NarrowLayout::pitch_of(layer.inputs);
    const int output_pitch = NarrowLayout::pitch_of(layer.outputs);
    layout.layers[index] = {
        .input_pitch = input_pitch,
        .output_pitch = output_pitch,
        .weights_at = place(outputs * input_pitch),
        .bias_at = place(outputs * kFloat),
        .inputs_at = trains ? place(rows * input_pitch) : turns_at + (index % 2 * rows * widest),
        .slopes_at = place(trains ? rows * output_pitch : 0),
        .first_patch = layout.patches};
    if (trains && layer.weights.gradients != nullptr) {
      layout.patches += divide_up(layer.inputs, kSide) * divide_up(layer.outputs, kSide);
    }
  }

  const int output_bytes = rows * NarrowLayout::float_pitch_of(job.last().outputs) * kFloat;
  layout.arrivals_at = place(rows * round_up(layers.front().inputs, 4) * kFloat);
  layout.outputs_at = place(output_bytes);
  layout.source_rows_at = place(rows * static_cast<int>(sizeof(std::int64_t)));
  if (trains) {
    const int bias_sums = job.depth * NarrowLayout::kMaxWidth;
    layout.targets_at = place(output_bytes);
    layout.labels_at = place(rows * static_cast<int>(sizeof(int)));
    layout.patch_table_at = place(layout.patches * 16);
    layout.bias_sums_at = place(bias_sums * kFloat);
    layout.partial_size = (layout.patches * NarrowLayout::kPatchSize) + bias_sums;
  }
  return layout;
}

}  // namespace

std::optional<NarrowLayout> lay_out_narrow(const FusedJob& job, bool trains, const FusedGpu& gpu) {
  const std::span layers(job.layers, job.depth);
  const int hidden =
      job.depth == 1 ? 1 : std::ranges::max(layers.subspan(1), {}, &ChainLayer::inputs).inputs;
  if (std::max({layers.front().inputs, hidden, job.last().outputs}) > NarrowLayout::kMaxWidth) {
    return std::nullopt;
  }

  // Registers allow a multiprocessor so many warps. Several blocks hide each other's barriers, so
  // small ones are tried first, with rows enough to give each warp a square.
  const int most_warps = trains ? 8 : 16;
  const int squares_across = static_cast<int>(std::bit_ceil<unsigned>(divide_up(hidden, kSide)));
  for (const int warps : {4, 8}) {
    if (const char* w = std::getenv("NARROW_WARPS"); w && std::atoi(w) != warps)
      continue;  // TUNING
    for (int rows = kSide * warps / squares_across; rows >= kSide; rows /= 2) {
      NarrowLayout layout = lay_out(job, trains, warps, rows);
      const int resident = std::min(most_warps / warps, gpu.shared_bytes_per_multiprocessor /
                                                            (layout.shared_bytes + kReservedBytes));
      const bool is_roomy =
          resident * warps == most_warps && layout.patches <= warps * NarrowLayout::kPatchesPerWarp;
      if (warps == 4 && !is_roomy) break;
      if (layout.shared_bytes > gpu.shared_bytes_per_block) continue;
      layout.blocks = static_cast<int>(std::min<std::int64_t>(
          divide_up<std::int64_t>(job.rows, rows), std::int64_t{resident} * gpu.multiprocessors));
      return layout;
    }
  }
  return std::nullopt;
}

}  // namespace tenure::detail
