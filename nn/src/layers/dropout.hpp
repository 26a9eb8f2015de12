#pragma once

#include <cstdint>
#include <functional>

#include <tenure/internal/random.hpp>

#include "definition.hpp"

namespace tenure::detail {

/// Serves both passes. The same key gives the same zeros, so no mask is stored.
struct DropoutKernel {
  Matrix from;
  Matrix to;
  float probability;
  const std::uint64_t* key;
  /// Where this layer's draws begin in the key's sequence.
  std::int64_t first_draw;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [x = from.row(row), y = to.row(row), seed = *key, chance = probability,
            gain = 1 / (1 - probability),
            first = first_draw + (row * to.columns)](std::int64_t column) {
      y.set(column, x[column] * (random_unit<float>(seed, first + column) < chance ? 0 : gain));
    };
  }
  void run(const auto& loop) const { loop(to.grid(), *this); }
};
TENURE_KERNEL(DropoutKernel);

template <>
struct LayerDefinition<Dropout> : LeafLayer {
  static constexpr std::string_view kName = "Dropout";

  static Dropout blank() { return {}; }
  static Fields fields(Dropout& dropout) { return {{"probability", &dropout.probability}}; }
  static InputWidth input_width(const Dropout& /*dropout*/) { return {}; }

  static BatchShape output_shape(const Dropout& dropout, const LayerCheck& check) {
    check.require(dropout.probability >= 0 && dropout.probability < 1,
                  "must have a probability from 0 to below 1, not ", dropout.probability);
    return check.inputs;
  }

  static DType input_type(const Dropout& /*dropout*/, DTypes types) { return types.outputs; }

  static Trace record(const Dropout& dropout, Recorder& recorder, const Call& call) {
    if (!recorder.trains() || dropout.probability == 0) return pass_through(call);
    const Grid grid = call.inputs.matrix.grid();
    const std::int64_t cells = grid.rows * grid.columns;
    const DropoutKernel kernel{.probability = dropout.probability,
                               .key = recorder.random_key(),
                               .first_draw = recorder.draws + recorder.shard.before(cells)};
    recorder.draws += recorder.shard.in_all(cells);
    return record_kernels(recorder, call, grid, kernel, kernel);
  }

  static TileTrace fuse(const Dropout& dropout, KernelWriter& writer, const TileCall& call) {
    if (!writer.pass.trains || dropout.probability == 0) return pass_through(call);
    const TileValue inputs = call.inputs;
    const std::string own = writer.name("dropout");
    writer.write("const TileDropout<", inputs.width, "> ", own, "(block, ",
                 literal(dropout.probability), ", ", writer.dropout_columns, ')');
    writer.dropout_columns += inputs.width;
    writer.needs.lasting_registers += divide_up(inputs.width, 64);
    const auto apply = [own, &writer](const TileValue& to, const TileValue& from) {
      return writer.define(to, own, ".apply<", to.type(), ">(", from.name, ')');
    };
    return {apply(inputs.as(call.output_type), inputs), std::bind_front(apply, inputs)};
  }
};

}  // namespace tenure::detail
