#include <algorithm>
#include <span>
#include <utility>

#include <tenure/internal/round_up.hpp>

#include "narrow.hpp"

namespace tenure::detail {
namespace {

constexpr int kSide = NarrowLayout::kSide;
constexpr int kFloat = sizeof(float);

NarrowLayout lay_out(const FusedJob& job, bool trains, NarrowShape shape) {
  NarrowLayout layout{.shape = shape,
                      .outputs = job.last().outputs,
                      .padded_inputs = round_up(job.layers[0].inputs, kSide),
                      .padded_outputs = round_up(job.last().outputs, 16)};
  const auto allocate = [&layout](int bytes) {
    return std::exchange(layout.shared_bytes, layout.shared_bytes + round_up(bytes, 16));
  };
  const int rows = shape.tile_rows;
  const int hidden_pitch = NarrowLayout::pitch_of(shape.width);
  // Inference keeps only two hidden layers' activations, in ping-pong buffers.
  const int ping_pong_at = allocate(trains ? 0 : 2 * rows * hidden_pitch);

  for (int index = 0; index < job.depth; ++index) {
    const ChainLayer& layer = job.layers[index];
    const int outputs = index + 1 == job.depth ? layout.padded_outputs : shape.width;
    const int input_pitch =
        index == 0 ? NarrowLayout::pitch_of(layout.padded_inputs) : hidden_pitch;
    const int output_pitch = NarrowLayout::pitch_of(round_up(outputs, kSide));
    layout.last = layout.layers[index] = {
        .input_pitch = input_pitch,
        .output_pitch = output_pitch,
        .weights_at = allocate(outputs * input_pitch),
        .bias_at = allocate(outputs * kFloat),
        .inputs_at = trains || index == 0 ? allocate(rows * input_pitch)
                                          : ping_pong_at + (index % 2 * rows * hidden_pitch),
        .derivatives_at = allocate(trains ? rows * output_pitch : 0),
        .first_gradient_tile = layout.gradient_tiles};
    if (layer.bias.gradients != nullptr) layout.has_bias_gradients = true;
    if (trains && layer.weights.gradients != nullptr) {
      layout.gradient_tiles += divide_up(layer.inputs, kSide) * divide_up(layer.outputs, kSide);
    }
  }

  const auto staging_bytes = [&](int floats) {
    return round_up(rows * floats, 4 * shape.threads()) * kFloat;
  };
  layout.arriving_inputs_at = allocate(staging_bytes(layout.padded_inputs));
  layout.outputs_at = allocate(rows * (layout.padded_outputs + 4) * kFloat);
  if (trains) {
    const int bias_sums = job.depth * NarrowLayout::kMaxWidth;
    layout.arriving_targets_at = allocate(staging_bytes(layout.padded_outputs));
    layout.gradient_table_at = allocate(layout.gradient_tiles * 16);
    layout.bias_sums_at = allocate(bias_sums * kFloat);
    layout.partial_size = (layout.gradient_tiles * NarrowLayout::kGradientTileSize) + bias_sums;
  }
  return layout;
}

}  // namespace

std::optional<NarrowLayout> lay_out_narrow(const FusedJob& job, bool trains, const FusedGpu& gpu) {
  if (job.depth < 2 ||
      std::max(job.layers[0].inputs, job.last().outputs) > NarrowLayout::kMaxWidth) {
    return std::nullopt;
  }
  const int hidden =
      std::ranges::max(std::span(job.layers, job.depth - 1), {}, &ChainLayer::outputs).outputs;
  for (const NarrowShape& shape : kNarrowShapes) {
    if (hidden > shape.width) continue;
    NarrowLayout layout = lay_out(job, trains, shape);
    if (layout.shared_bytes > gpu.shared_bytes_per_block) continue;
    layout.most_shared_bytes = gpu.shared_bytes_per_block;
    // The driver keeps a little shared memory for each block.
    constexpr int kReservedBytes = 1024;
    const int resident =
        std::min(resident_threads(trains) / shape.threads(),
                 gpu.shared_bytes_per_multiprocessor / (layout.shared_bytes + kReservedBytes));
    layout.blocks =
        static_cast<int>(std::min<std::int64_t>(divide_up<std::int64_t>(job.rows, shape.tile_rows),
                                                std::int64_t{resident} * gpu.multiprocessors));
    return layout;
  }
  return std::nullopt;
}

}  // namespace tenure::detail
