#include "thin_gradients.hpp"

#include <algorithm>

#include "runtime/partial_sums.hpp"

namespace tenure::detail {
namespace {

/// Few rows do not repay the launch that adds up the parts.
std::int64_t most_parts(std::int64_t rows) {
  return rows > 1024 ? rows / (std::int64_t{2} * ThinGradients::kRowsAtOnce) : 1;
}

/// Makes the kernel write partial gradients, and returns what adds them up.
PartialSums redirect(Program& program, ThinGradients& all) {
  const std::span layers = std::span(all.layers).first(all.count);
  PartialSums sums{.blocks = all.parts, .accumulates = layers.front().accumulates};
  for (const ThinGradient& layer : layers) {
    sums.append(layer.of_weights);
    if (layer.of_bias) sums.append(layer.of_bias);
  }
  const auto partials = program.allocate<float>({all.parts, sums.partial_size});
  sums.partials = partials.get();
  all.part_floats = sums.partial_size;
  const PartialSums::Part* part = sums.parts;
  for (ThinGradient& layer : layers) {
    layer.of_weights.data = partials.get() + (part++)->partial_offset;
    if (layer.of_bias) layer.of_bias.data = partials.get() + (part++)->partial_offset;
    layer.accumulates = false;
  }
  return sums;
}

void add_together(Program& program, std::span<const ThinGradient> layers, ThinTile tile,
                  [[maybe_unused]] StreamId stream_id) {
  const ExecutionContext& context = program.context();
  ThinGradients all{.precision = context.precision, .tile = tile};
  for (const ThinGradient& layer : layers) {
    all.layers[all.count++] = layer;
    all.tiles += static_cast<int>(tiles_in(layer.of_weights.grid(), tile));
  }
  const std::int64_t rows = layers.front().inputs.rows;
  const std::int64_t blocks = std::int64_t{context.thin_multiprocessors} * resident_blocks(tile);
  const std::int64_t wanted =
      std::clamp<std::int64_t>(blocks / std::max(all.tiles, 1), 1, most_parts(rows));
  all.part_rows = round_up<std::int64_t>(divide_up(rows, wanted), ThinGradients::kRowsAtOnce);
  all.parts = static_cast<int>(divide_up(rows, all.part_rows));
  [[maybe_unused]] const auto sums =
      all.parts > 1 ? std::optional(redirect(program, all)) : std::nullopt;
  if constexpr (kHasCuda) {
    program.add(stream_id, [all](const Stream& stream) { launch_thin(all, stream); });
    if (sums)
      program.add(stream_id,
                  [own = *sums](const Stream& stream) { launch_partial_sums(own, stream); });
  }
}

}  // namespace

ThinTile tile_for(const ExecutionContext& context, Grid result, std::int64_t parts) {
  const bool are_enough =
      tiles_in(result, ThinTile::side64) * parts >= context.thin_multiprocessors;
  return are_enough ? ThinTile::side64 : ThinTile::side32;
}

void add_thin_gradient(Program& program, const ThinGradient& gradient, StreamId stream_id) {
  const Grid result = gradient.of_weights.grid();
  const ThinTile tile = tile_for(program.context(), result, most_parts(gradient.inputs.rows));
  if (tile == ThinTile::side32) {
    program.add_when_joined(gradient);
    return;
  }
  const bool fits_smaller = tiles_in(result, ThinTile::side32) == 1;
  add_together(program, {&gradient, 1}, fits_smaller ? ThinTile::side32 : tile, stream_id);
}

void add_waiting_gradients(Program& program, std::span<const ThinGradient> gradients) {
  while (!gradients.empty()) {
    // A View may have changed the rows.
    const auto other = std::ranges::find_if(gradients, [&](const ThinGradient& layer) {
      return layer.inputs.rows != gradients.front().inputs.rows;
    });
    const auto count = std::min<std::size_t>(other - gradients.begin(), ThinGradients::kMostLayers);
    add_together(program, gradients.first(count), ThinTile::side32, StreamId::main);
    gradients = gradients.subspan(count);
  }
}

}  // namespace tenure::detail
