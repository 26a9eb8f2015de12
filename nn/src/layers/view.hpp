#pragma once

#include <cstdint>

#include "definition.hpp"

namespace tenure::detail {

/// Copies to rows of another length.
struct ReshapeKernel {
  Matrix from;
  Matrix to;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [this, first = row * to.columns, y = to.row(row)](std::int64_t column) {
      const std::int64_t index = first + column;
      y.set(column, from.row(index / from.columns)[index % from.columns]);
    };
  }
  void run(const auto& loop) const { loop(to.grid(), *this); }
};
TENURE_KERNEL(ReshapeKernel);

template <>
struct LayerDefinition<View> : LeafLayer, LinearLayer<View> {
  static constexpr std::string_view kName = "View";

  static View blank() { return {}; }
  static Fields fields(View& view) { return {{"shape", &view.shape}}; }

  static InputWidth input_width(const View& view) {
    const Shape& shape = view.shape;
    const bool has_batch = shape.rank() > 1 && shape[0] > 0;
    return {has_batch ? shape.elements() / shape[0] : shape.elements(), true};
  }

  static BatchShape output_shape(const View& view, const LayerCheck& check) {
    const Shape& shape = view.shape;
    const std::int64_t numbers = shape.elements();
    const std::int64_t given = check.inputs.width;
    check.require(shape.rank() > 0 && numbers > 0, "cannot view anything as ", shape);
    check.require(given > 0 && numbers % given == 0, "cannot view rows of ", given, " as ", shape);
    const auto rows = check.model.rows_of(check.inputs);
    if (!rows) check.model.batch_size = numbers / given;
    check.require(!rows || rows == numbers / given, "is a View to ", shape, ", which takes ",
                  numbers / given, " rows of ", given, ", not ", rows.value_or(0));
    const std::int64_t width = shape.extents().back();
    return {width, numbers / width, shape.rank() == 3 ? shape[1] : 0};
  }

  static DType input_type(const View& /*view*/, DTypes types) { return types.outputs; }

  static Trace record(const View& view, Recorder& recorder, const Call& call) {
    const Grid grid = grid_of(view.shape, false);
    if (grid.columns == call.inputs.matrix.columns) return pass_through(call);
    const auto add = [](Program& program, const Matrix& from, const Matrix& to) {
      program.add_kernel(ReshapeKernel{from, to});
    };
    return record_both_ways(recorder, call, grid, add, add);
  }
};

}  // namespace tenure::detail
