#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "encodings/encoding.hpp"
#include "tables/grid_gradient.hpp"

namespace tenure::detail {

static_assert(kMaxGridLevels == HashGrid::kMaxLevels);
/// Beyond it, a cell's number would not fit an int.
inline constexpr float kMaxGridScale = 0x1p30F;

/// The vertices of a level, as a double, since they may be very many.
inline double vertices_of(float scale, std::int64_t axes) {
  return std::pow(std::ceil(double{scale}) + 1, static_cast<double>(axes));
}

/// A grid's table, at the session's precision.
struct MatrixTable {
  Matrix numbers;

  [[nodiscard]] TENURE_HOST_DEVICE Matrix::Row entry(std::uint32_t index, int features) const {
    return Matrix{numbers.data, 0, 0, features, numbers.type}.row(index);
  }
};
TENURE_ENCODER_KERNELS(GridEncoder<MatrixTable>);

/// For `TableGradientKernel`, a level of a row at a time. Of dual numbers, it takes the tangents.
template <class Cells>
struct GridTerms {
  GridLevels levels;
  Cells inputs;
  Cells gradient;

  [[nodiscard]] Grid grid() const { return {inputs.value.rows, levels.shape.parts, 16}; }
  TENURE_HOST_DEVICE void each(std::int64_t row, std::int64_t part, const auto& add) const {
    using Number = typename Cells::Number;
    const GridLevel& level = levels.levels[part];
    const int features = levels.shape.width;
    Number x[kMaxAxes] = {};
    read_inputs(inputs, row, 0, levels.shape.axes, x);
    each_corner(level, levels.shape.axes, levels.interpolation, x, {},
                [&](std::uint32_t index, Number weight) {
                  for (int feature = 0; feature < features; ++feature) {
                    add((std::int64_t{level.offset + index} * features) + feature,
                        term_of(weight * gradient.get(row, (part * features) + feature)));
                  }
                });
  }

 private:
  TENURE_HOST_DEVICE static float term_of(float product) { return product; }
  TENURE_HOST_DEVICE static float term_of(DualFloat product) { return product.tangent; }
};
TENURE_KERNEL(TableGradientKernel<GridTerms<FloatCells>>);
TENURE_KERNEL(TableGradientKernel<GridTerms<DualMatrix>>);

template <>
struct LayerDefinition<HashGrid> : LeafLayer {
  static constexpr std::string_view kName = "HashGrid";

  static HashGrid blank() { return {}; }

  static Fields fields(HashGrid& grid) {
    return {{"inputs", &grid.inputs},
            {"features", &grid.features},
            {"interpolation", &grid.interpolation},
            {"scales", &grid.scales},
            {"entries", &grid.entries},
            {std::string(kWeight), &grid.weights, Role::table}};
  }

  static InputWidth input_width(const HashGrid& grid) { return {grid.inputs}; }

  static BatchShape output_shape(const HashGrid& grid, const LayerCheck& check) {
    check.require_within("inputs", grid.inputs, 2, kMaxAxes);
    check.require(grid.features <= kMaxFeatures && is_power_of_two(grid.features),
                  "must have 1, 2, 4 or 8 features, not ", grid.features);
    check.require_within("levels", std::ssize(grid.scales), 1, HashGrid::kMaxLevels);
    check.require(grid.entries.size() == grid.scales.size(), "has ", grid.scales.size(),
                  " scales but ", grid.entries.size(), " counts of entries");
    std::int64_t weights = 0;
    for (std::size_t level = 0; level < grid.scales.size(); ++level) {
      const float scale = grid.scales[level];
      const std::int64_t entries = grid.entries[level];
      check.require(scale >= 0 && scale <= kMaxGridScale, "must have scales from 0 to 2^30, not ",
                    scale);
      check.require(entries > 0 && entries % 8 == 0 && entries <= HashGrid::kMaxWeights,
                    "must have a multiple of 8 entries in each level, up to 2^30, not ", entries);
      check.require(!is_hashed(grid, level) || is_power_of_two(entries), "hashes level ", level,
                    " into ", entries, " entries, which is not a power of 2");
      weights += entries * grid.features;
    }
    check.require_within("weights", weights, 1, HashGrid::kMaxWeights);
    check.require(grid.weights.shape() == Shape{weights}, "needs weights of ", Shape{weights},
                  ", not ", grid.weights.shape());
    check.require_width(grid.inputs);
    return check.with_width(grid.outputs());
  }

  static DType input_type(const HashGrid& /*grid*/, DTypes /*types*/) { return DType::float32; }

  static Trace record(const HashGrid& grid, Recorder& recorder, const Call& call) {
    const DeviceParameter table = recorder.parameter(call, kWeight);
    const GridLevels levels = levels_of(grid);
    return with_table_gradient(
        record_encoder(encoder(levels, table, recorder), recorder, call), call, table,
        [=, inputs = call.inputs.matrix](const BackwardPass& pass, const Matrix& gradient) {
          if (pass.program.context().stream.device().is_cuda()) {
            add_grid_gradient(pass.program, {levels,
                                             inputs.rows,
                                             {inputs},
                                             {gradient},
                                             table.gradient.floats(),
                                             pass.accumulates});
          } else {
            add_terms(pass, GridTerms<FloatCells>{levels, {inputs}, {gradient}}, table);
          }
        });
  }

  static DualTrace record_dual(const HashGrid& grid, Recorder& recorder, const DualCall& call) {
    const DeviceParameter table = recorder.parameter(call, kWeight);
    const GridLevels levels = levels_of(grid);
    return with_table_gradient(
        record_dual_encoder(encoder(levels, table, recorder), recorder, call), call, table,
        [=, inputs = call.inputs.matrix](const BackwardPass& pass, const DualMatrix& gradient) {
          add_terms(pass, GridTerms<DualMatrix>{levels, inputs, gradient}, table);
        });
  }

  static TileTrace fuse(const HashGrid& grid, KernelWriter& writer, const TileCall& call) {
    const GridLevels levels = levels_of(grid);
    const KernelNeeds::Table own = writer.add_table(call, levels);
    if (own.has_gradient) {
      writer.write("block.store_columns(arguments.grid_inputs, ", own.first_input, ", ",
                   writer.convert(call.inputs, DType::float32).name, ')');
    }
    TileTrace trace = fuse_encoder(levels.shape,
                                   text("GridEncoder<Bf16Table>{", literal(levels),
                                        ", {block.bf16_values(", own.offset, ")}, own_corners()}"),
                                   writer, call);
    trace.outputs.follows_trained |= writer.trains(call, kWeight);
    return {trace.outputs, [=, &writer, inputs = call.inputs](const TileValue& gradient) {
              if (own.has_gradient) {
                writer.write("block.store_columns(arguments.grid_gradients, ", own.first_output,
                             ", ", writer.convert(gradient, DType::bfloat16).name, ')');
              }
              return writer.needs_gradient_of(inputs) ? trace.backward(gradient) : TileValue{};
            }};
  }

 private:
  static bool is_power_of_two(std::int64_t number) {
    return number > 0 && std::has_single_bit(static_cast<std::uint64_t>(number));
  }
  static bool is_hashed(const HashGrid& grid, std::size_t level) {
    return static_cast<double>(grid.entries[level]) < vertices_of(grid.scales[level], grid.inputs);
  }

  static GridLevels levels_of(const HashGrid& grid) {
    GridLevels all{{static_cast<int>(grid.inputs), static_cast<int>(grid.scales.size()),
                    static_cast<int>(grid.features), true},
                   grid.interpolation,
                   {}};
    std::uint32_t offset = 0;
    for (std::size_t level = 0; level < grid.scales.size(); ++level) {
      const float scale = grid.scales[level];
      const auto size = static_cast<std::uint32_t>(grid.entries[level]);
      all.levels[level] = {
          scale, is_hashed(grid, level) ? 0 : static_cast<std::uint32_t>(std::ceil(scale)) + 1,
          size, std::exchange(offset, offset + size),
          static_cast<std::uint32_t>((std::uint64_t{1} << 32) / size)};
    }
    return all;
  }

  static std::string literal(const GridLevels& all) {
    std::string levels;
    for (const auto& [scale, resolution, size, offset, reciprocal] :
         std::span(all.levels, all.shape.parts))
      levels += text("\n        {", detail::literal(scale), ", ", resolution, ", ", size, ", ",
                     offset, ", ", reciprocal, "},");
    return text('{', detail::literal(all.shape), ", Interpolation{",
                static_cast<int>(all.interpolation), "}, {", levels, "}}");
  }

  static GridEncoder<MatrixTable> encoder(const GridLevels& levels, const DeviceParameter& table,
                                          const Recorder& recorder) {
    return {levels, {table.as(recorder.program.operand_type())}};
  }

  /// Several corners of one row may meet in an entry.
  static void add_terms(const BackwardPass& pass, const auto& terms, const DeviceParameter& table) {
    add_table_gradient(pass.program, terms, terms.inputs.value.rows << terms.levels.shape.axes,
                       table.gradient, pass.accumulates);
  }

  /// Has the backward pass of an encoder's trace call `add_gradient(pass, gradient)` too.
  template <class Numbers, class AddGradient>
  static TraceOf<Numbers> with_table_gradient(TraceOf<Numbers> trace, const auto& call,
                                              const DeviceParameter& table,
                                              const AddGradient& add_gradient) {
    trace.outputs.follows_trained = trace.outputs.follows_trained || table.gradient;
    return {trace.outputs,
            [=, given = call.inputs](const BackwardPass& pass, const Numbers& gradient) {
              if (table.gradient) add_gradient(pass, gradient);
              return pass.needs_gradient_of(given) ? trace.backward(pass, gradient) : Numbers{};
            }};
  }
};

}  // namespace tenure::detail
