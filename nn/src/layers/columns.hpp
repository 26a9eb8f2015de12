#pragma once

#include <cstdint>

#include "definition.hpp"

namespace tenure::detail {

/// Column c of the result is column `first + c` of the source, or zero if that has none.
struct ShiftColumnsKernel {
  Matrix from;
  Matrix to;
  std::int64_t first;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [this, x = from.row(row), y = to.row(row)](std::int64_t column) {
      const std::int64_t source = first + column;
      y.set(column, source >= 0 && source < from.columns ? x[source] : 0);
    };
  }
  void run(const auto& loop) const { loop(to.grid(), *this); }
};
TENURE_KERNEL(ShiftColumnsKernel);

template <>
struct LayerDefinition<Columns> : LeafLayer, LinearLayer<Columns> {
  static constexpr std::string_view kName = "Columns";

  static Columns blank() { return {}; }
  static Fields fields(Columns& columns) {
    return {{"inputs", &columns.inputs}, {"first", &columns.first}, {"count", &columns.count}};
  }
  static InputWidth input_width(const Columns& columns) { return {columns.inputs}; }

  static BatchShape output_shape(const Columns& columns, const LayerCheck& check) {
    check.require(columns.first >= 0 && columns.first < columns.inputs && columns.count > 0 &&
                      columns.count <= columns.inputs - columns.first,
                  "cannot take ", columns.count, " columns of ", columns.inputs, " from column ",
                  columns.first);
    check.require_width(columns.inputs);
    return check.with_width(columns.count);
  }

  static DType input_type(const Columns& /*columns*/, DTypes types) { return types.outputs; }

  static Trace record(const Columns& columns, Recorder& recorder, const Call& call) {
    const auto shifting = [](std::int64_t first) {
      return [first](Program& program, const Matrix& from, const Matrix& to) {
        program.add_kernel(ShiftColumnsKernel{from, to, first});
      };
    };
    return record_both_ways(recorder, call, {call.inputs.matrix.rows, columns.count},
                            shifting(columns.first), shifting(-columns.first));
  }

  static TileTrace fuse(const Columns& columns, KernelWriter& writer, const TileCall& call) {
    const auto shifted = [&writer](const TileValue& to, std::int64_t first, const TileValue& from) {
      return writer.define(to, "columns_from<", to.type(), ", ", first, ">(", from.name, ')');
    };
    const TileValue outputs{"", static_cast<int>(columns.count), call.output_type,
                            call.inputs.follows_trained};
    return {shifted(outputs, columns.first, call.inputs),
            std::bind_front(shifted, call.inputs, -columns.first)};
  }
};

}  // namespace tenure::detail
