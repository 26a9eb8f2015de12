#pragma once

#include <cstdint>
#include <functional>

#include "identity.hpp"

namespace tenure::detail {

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
    const auto add = [chance = dropout.probability, key = recorder.key,
                      first = recorder.draws + recorder.shard.before(cells)](
                         Program& program, const Matrix& from, const Matrix& to) {
      program.add_stage(from, Chain::Drop{chance, key, first, to.columns, to});
    };
    recorder.draws += recorder.shard.in_all(cells);
    return record_both_ways(recorder, call, grid, add, add);
  }

  static DualTrace record_dual(const Dropout& /*dropout*/, Recorder& recorder,
                               const DualCall& call) {
    return LayerDefinition<Identity>::record_dual({}, recorder, call);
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
