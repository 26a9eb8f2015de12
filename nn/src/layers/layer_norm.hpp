#pragma once

#include <cmath>
#include <cstdint>

#include <tenure/internal/bad_index.hpp>

#include "definition.hpp"
#include "runtime/add_column_sums.hpp"
#include "runtime/chain_kernel.hpp"
#include "runtime/sum_jobs.hpp"

namespace tenure::detail {

/// Sums along each row, in an order that the width alone fixes. The `Job` has `terms(row)(index)`,
/// which gives a chunk's `Sums` cell by cell, and `finish(row, sums)`.
template <class Job>
struct RowSumsKernel {
  Job job;
  Grid grid;
  /// `parts(grid)` for each row.
  Sums* partials;

  /// A row's threads take turns at its chunks, so that a warp reads neighbours.
  TENURE_HOST_DEVICE static std::int64_t parts(Grid grid) {
    const std::int64_t wanted = divide_up(grid.columns, std::int64_t{4} * Chunk::kSize);
    return wanted < kWarpSize ? wanted : kWarpSize;
  }

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [this, row, term = job.terms(row), count = parts(grid)](std::int64_t part) {
      Sums sums;
      for (auto first = part * Chunk::kSize; first < grid.columns; first += count * Chunk::kSize) {
        const auto cell = term(first / Chunk::kSize);
        for (int i = 0; i < Chunk::kSize; ++i) {
          if (first + i < grid.columns) sums += cell(i);
        }
      }
      partials[(row * count) + part] = sums;
    };
  }

  struct Finish {
    Job job;
    const Sums* partials;
    std::int64_t count;

    TENURE_HOST_DEVICE auto operator()(std::int64_t /*row*/) const {
      return [this](std::int64_t row) {
        Sums sums;
        for (std::int64_t part = 0; part < count; ++part) sums += partials[(row * count) + part];
        job.finish(row, sums);
      };
    }
  };

  void run(const auto& loop) const {
    loop(Grid{grid.rows, parts(grid), grid.columns / parts(grid)}, *this);
    loop(Grid{1, grid.rows}, Finish{job, partials, parts(grid)});
  }

  static void add_to(Program& program, Grid grid, const Job& job) {
    program.add_kernel(
        RowSumsKernel{job, grid, program.allocate_array<Sums>(grid.rows * parts(grid))});
  }
};

/// The forward pass: a job for `RowSumsKernel`, and then a source.
struct LayerNormForward {
  /// The mean is kept as its distance from the row's first input, so that a large one costs the
  /// outputs no digits.
  struct alignas(16) Statistics {
    float origin;
    float mean;
    float inverse_deviation;

    [[nodiscard]] TENURE_HOST_DEVICE float standardised(float x) const {
      return ((x - origin) - mean) * inverse_deviation;
    }
  };

  Matrix inputs;
  Statistics* statistics;
  float epsilon;
  const float* scales;
  const float* biases;
  /// Raised, unless null, by a variance that is not finite.
  int* bad_input;

  [[nodiscard]] TENURE_HOST_DEVICE auto terms(std::int64_t row) const {
    return [x = inputs.row(row)](std::int64_t index) {
      return [origin = x[0], chunk = x.chunk(index)](int i) {
        const double distance = double{chunk.at[i]} - origin;
        return Sums{distance, distance * distance};
      };
    };
  }

  TENURE_HOST_DEVICE void finish(std::int64_t row, Sums sums) const {
    const auto width = static_cast<double>(inputs.columns);
    const double mean = sums.first / width;
    const double variance = std::fabs((sums.second / width) - (mean * mean));
    statistics[row] = {inputs.row(row)[0], static_cast<float>(mean),
                       static_cast<float>(1 / std::sqrt(variance + epsilon))};
    if (!std::isfinite(variance) && bad_input != nullptr) raise_flag(*bad_input);
  }

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [this, own = statistics[row], x = inputs.row(row)](std::int64_t index) {
      return map_chunks([&](float cell, float scale,
                            float bias) { return (own.standardised(cell) * scale) + bias; },
                        x.chunk(index), chunk_of(scales, index), chunk_of(biases, index));
    };
  }
};
TENURE_KERNEL(RowSumsKernel<LayerNormForward>);
TENURE_KERNEL(ChainKernel<LayerNormForward>);

/// The gradients of the scale and the bias: a job for `ColumnSumsKernel`.
struct LayerNormParameterJob {
  LayerNormForward forward;
  Matrix gradient;
  GradientVector scale;
  GradientVector bias;

  [[nodiscard]] TENURE_HOST_DEVICE ChunkOf<Sums> sum_run(std::int64_t index, Run run) const {
    return run.sum([&](std::int64_t row, Chunk& sums, Chunk& products) {
      const Chunk slopes = gradient.row(row).chunk(index);
      sums += slopes;
      products += map_chunks(
          [own = forward.statistics[row]](float dy, float x) { return dy * own.standardised(x); },
          slopes, forward.inputs.row(row).chunk(index));
    });
  }
  TENURE_HOST_DEVICE void finish(std::int64_t column, Sums sums) const {
    bias.take(column, sums.first);
    scale.take(column, sums.second);
  }
};
TENURE_KERNEL(ColumnSumsKernel<LayerNormParameterJob>);

/// With g = scale * gradient and z the standardised inputs, the gradient of the inputs is
/// (g - mean(g) - z mean(g z)) / deviation. It is a job for `RowSumsKernel`, and then a source.
struct LayerNormBackward {
  LayerNormForward forward;
  Matrix gradient;
  /// Those two means, for each row.
  float* means;

  /// A chunk's g and z.
  struct Cells {
    Chunk g;
    Chunk z;
  };
  [[nodiscard]] TENURE_HOST_DEVICE Cells cells(std::int64_t row, std::int64_t index) const {
    return {map_chunks([](float dy, float scale) { return dy * scale; },
                       gradient.row(row).chunk(index), chunk_of(forward.scales, index)),
            map_chunks([own = forward.statistics[row]](float x) { return own.standardised(x); },
                       forward.inputs.row(row).chunk(index))};
  }

  [[nodiscard]] TENURE_HOST_DEVICE auto terms(std::int64_t row) const {
    return [this, row](std::int64_t index) {
      return
          [own = cells(row, index)](int i) { return Sums{own.g.at[i], own.g.at[i] * own.z.at[i]}; };
    };
  }
  TENURE_HOST_DEVICE void finish(std::int64_t row, Sums sums) const {
    means[2 * row] = static_cast<float>(sums.first / static_cast<double>(gradient.columns));
    means[(2 * row) + 1] = static_cast<float>(sums.second / static_cast<double>(gradient.columns));
  }

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [this, row, inverse = forward.statistics[row].inverse_deviation, of_g = means[2 * row],
            of_gz = means[(2 * row) + 1]](std::int64_t index) {
      const Cells own = cells(row, index);
      return map_chunks([&](float g, float z) { return (g - (of_g + (of_gz * z))) * inverse; },
                        own.g, own.z);
    };
  }
};
TENURE_KERNEL(RowSumsKernel<LayerNormBackward>);
TENURE_KERNEL(ChainKernel<LayerNormBackward>);

template <>
struct LayerDefinition<LayerNorm> : LeafLayer {
  static constexpr std::string_view kName = "LayerNorm";

  static LayerNorm blank() { return LayerNorm(1); }

  static Fields fields(LayerNorm& norm) {
    return {{"activation", &norm.activation},
            {"epsilon", &norm.epsilon},
            {std::string(kWeight), &norm.scale},
            {std::string(kBias), &norm.bias, Role::bias}};
  }

  static InputWidth input_width(const LayerNorm& norm) {
    return InputWidth::last_axis_of(norm.scale);
  }

  static BatchShape output_shape(const LayerNorm& norm, const LayerCheck& check) {
    check.require_per_feature(norm);
    check.require_epsilon(norm.epsilon);
    return check.inputs;
  }

  static DType input_type(const LayerNorm& /*norm*/, DTypes /*types*/) { return DType::float32; }

  static Trace record(const LayerNorm& norm, Recorder& recorder, const Call& call) {
    Program& program = recorder.program;
    const Grid grid = call.inputs.matrix.grid();
    const DeviceParameter scale = recorder.parameter(call, kWeight);
    const DeviceParameter bias = recorder.parameter(call, kBias);
    const LayerNormForward forward{
        call.inputs.matrix,   program.allocate_array<LayerNormForward::Statistics>(grid.rows),
        norm.epsilon,         scale.values.floats(),
        bias.values.floats(), recorder.bad_input()};
    const Matrix outputs = program.allocate_matrix(grid, call.output_type);
    RowSumsKernel<LayerNormForward>::add_to(program, grid, forward);
    add_source(program, forward, outputs);
    const Matrix kept = add_activation(recorder, {.activation = norm.activation, .result = outputs},
                                       outputs, preactivation_type(program, norm.activation));

    const auto backward = [=, given = call.inputs, activation = norm.activation](
                              const BackwardPass& pass, const Matrix& of_outputs) {
      const Matrix gradient =
          add_activation_backward(pass.program, activation, kept, of_outputs, of_outputs.type);
      if (scale.gradient || bias.gradient) {
        add_column_sums(pass.program, grid,
                        LayerNormParameterJob{forward,
                                              gradient,
                                              {scale.gradient.floats(), pass.accumulates},
                                              {bias.gradient.floats(), pass.accumulates}},
                        StreamId::side);
      }
      if (!pass.needs_gradient_of(given)) return Matrix{};
      const LayerNormBackward job{forward, gradient,
                                  pass.program.allocate_array<float>(2 * grid.rows)};
      const Matrix earlier = pass.program.allocate_matrix(grid, forward.inputs.type);
      RowSumsKernel<LayerNormBackward>::add_to(pass.program, grid, job);
      add_source(pass.program, job, earlier);
      return earlier;
    };
    return {{outputs, call.inputs.follows_trained || scale.gradient || bias.gradient}, backward};
  }

  static DualTrace record_dual(const LayerNorm& norm, Recorder& recorder, const DualCall& call) {
    const DualTrace standard = record_standardising(recorder.program, norm.epsilon, call.inputs);
    return in_turn<DualMatrix>({standard, record_affine(recorder.program,
                                                        {.activation = norm.activation,
                                                         .scale = recorder.parameter(call, kWeight),
                                                         .bias = recorder.parameter(call, kBias)},
                                                        standard.outputs)});
  }

  static TileTrace fuse(const LayerNorm& norm, KernelWriter& writer, const TileCall& call) {
    const TileValue inputs = call.inputs;
    const int scale = writer.offset_of(call, kWeight);
    const int bias = writer.offset_of(call, kBias);
    const bool trains_scale = writer.trains(call, kWeight);
    const bool trains_bias = writer.trains(call, kBias);
    TileValue outputs = inputs.as(call.output_type);
    outputs.follows_trained = inputs.follows_trained || trains_scale || trains_bias;

    const TileValue standardised = KernelWriter::tile_to_keep(inputs.width);
    const KernelWriter::Kept kept = writer.keep(standardised);
    const int scale_at = writer.share_vector(call, kWeight);
    const int bias_at = writer.share_vector(call, kBias);
    const std::string own = writer.name("norm");
    writer.write("TileLayerNorm<Block, ", standardised.type(), ", ", kept.at, ", ", scale_at, ", ",
                 bias_at, "> ", own, "(block)");
    const auto activation = writer.add_activation(norm.activation, inputs.width);
    writer.use_registers(inputs.registers() +
                         (writer.needs.has_backward ? standardised.registers() : 0));

    const auto backward = [=, &writer](const TileValue& of_outputs) {
      const std::string gradient = activation.backward(of_outputs).name;
      writer.read(kept);
      writer.needs.lasting_registers += 2;
      if (trains_bias) writer.add_column_sums(bias, inputs.width, gradient);
      if (trains_scale)
        writer.add_column_sums(scale, inputs.width, text(own, ".scale_terms(", gradient, ')'));
      if (!writer.needs_gradient_of(inputs)) return TileValue{};
      return writer.define(inputs, own, ".backward<", inputs.type(), ">(", gradient, ')');
    };
    return {writer.define(outputs, own, ".forward<", outputs.type(), ">(", inputs.name, ", ",
                          literal(norm.epsilon), ", ", activation.name, ')'),
            backward};
  }
};

}  // namespace tenure::detail
