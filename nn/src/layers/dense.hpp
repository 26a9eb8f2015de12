#pragma once

#include <algorithm>
#include <cmath>

#include "definition.hpp"
#include "runtime/add_column_sums.hpp"
#include "runtime/sum_jobs.hpp"

namespace tenure::detail {

/// A dense layer's part in an `ActivateKernel`.
struct DenseBias {
  /// Null if there is none.
  const float* bias;
  float frequency;

  [[nodiscard]] TENURE_HOST_DEVICE DenseBias for_row(std::int64_t /*row*/) const { return *this; }
  TENURE_HOST_DEVICE float operator()(float x, std::int64_t column) const {
    return frequency * (bias == nullptr ? x : x + bias[column]);
  }
};
TENURE_KERNEL(ActivateKernel<DenseBias>);

/// Each GEMM asks for a fused epilogue first, and falls back to a kernel.
class DenseLaunches {
 public:
  /// Adds the forward pass.
  DenseLaunches(Recorder& recorder, const Dense& dense, const Call& call)
      : activation_(dense.activation),
        frequency_(dense.frequency),
        weights_(recorder.parameter(call, kWeight)),
        bias_(dense.bias ? recorder.parameter(call, kBias) : DeviceParameter{}),
        given_(call.inputs),
        inputs_(add_conversion(recorder.program, given_.matrix, recorder.program.operand_type())) {
    const Grid grid{inputs_.rows, weights_.values.rows};
    outputs.matrix = recorder.program.allocate_matrix(grid, call.output_type);
    outputs.follows_trained = given_.follows_trained || weights_.gradient || bias_.gradient;
    preactivations_ = outputs.matrix;
    add_forward(recorder);
  }

  /// Adds the backward pass.
  Matrix operator()(const BackwardPass& pass, const Matrix& of_outputs) const {
    Program& program = pass.program;
    const Matrix gradient = add_activation_backward(program, activation_, preactivations_,
                                                    of_outputs, inputs_.type, frequency_);
    // Only the chain of input gradients is serial. Where that ends, the main stream is free.
    const bool goes_on = pass.needs_gradient_of(given_);
    add_parameter_gradients(pass, gradient, goes_on ? StreamId::side : StreamId::main);
    if (!goes_on) return {};

    const Matrix earlier = program.allocate_matrix(inputs_.grid(), given_.matrix.type);
    const Gemm gemm{
        .k = gradient.columns, .a = gradient.operand(), .b = weights_.as(inputs_.type).operand()};
    program.add_gemm(earlier, gemm);
    return earlier;
  }

  Value outputs;

 private:
  static Gemm with_epilogue(Gemm gemm, Epilogue epilogue, void* vector) {
    gemm.epilogue = epilogue;
    gemm.vector = vector;
    return gemm;
  }

  void add_forward(Recorder& recorder) {
    Program& program = recorder.program;
    const Gemm gemm{
        .k = inputs_.columns, .a = inputs_.operand(), .b = weights_.as(inputs_.type).transposed()};
    void* bias = bias_.as(preactivations_.type).data;
    const bool is_linear = activation_ == Activation::linear;

    if (activation_ == Activation::relu && recorder.may_hide_nan) {
      const Epilogue epilogue = bias != nullptr ? Epilogue::bias_relu : Epilogue::relu;
      if (program.add_gemm(preactivations_, with_epilogue(gemm, epilogue, bias))) return;
    }
    if (is_linear && bias != nullptr &&
        program.add_gemm(preactivations_, with_epilogue(gemm, Epilogue::bias, bias))) {
      return;
    }

    // The GEMM's result is not rounded before the bias is added, which may cancel most of it.
    const bool is_apart = (recorder.has_backward && needs_preactivations(activation_)) ||
                          (bias != nullptr && preactivations_.type != DType::float32);
    if (is_apart) preactivations_ = program.allocate_matrix(preactivations_.grid());
    program.add_gemm(preactivations_, gemm);
    if (is_linear && bias == nullptr) return;
    const Matrix kept = is_apart && recorder.has_backward ? preactivations_ : Matrix{};
    program.add_kernel(ActivateKernel<DenseBias>{
        activation_, {{bias_.values.floats(), frequency_}, preactivations_, kept, outputs.matrix}});
  }

  void add_parameter_gradients(const BackwardPass& pass, const Matrix& gradient,
                               StreamId stream_id) const {
    Program& program = pass.program;
    if (weights_.gradient) {
      Gemm gemm{.k = gradient.rows, .a = gradient.transposed(), .b = inputs_.operand()};
      const Matrix& to = weights_.gradient;
      // cuBLASLt uses split-K only if both sides are multiples of 8, and is then slow with the
      // bias gradient as an epilogue.
      constexpr std::int64_t kLongK = 1024;
      const bool is_long = gradient.rows > std::max(kLongK, 4 * to.rows);
      if (is_long && (to.rows | to.columns) % Chunk::kSize != 0) {
        const Matrix padded = program.allocate_matrix({pitch_for(to.rows), to.pitch});
        program.add_gemm(padded, gemm, stream_id);
        program.add_kernel(BlendKernel{padded, to, pass.accumulates}, stream_id);
      } else {
        if (bias_.gradient && !pass.accumulates && !is_long &&
            program.add_gemm(to, with_epilogue(gemm, Epilogue::sum_a, bias_.gradient.data),
                             stream_id)) {
          return;
        }
        gemm.beta = pass.accumulates ? 1 : 0;
        program.add_gemm(to, gemm, stream_id);
      }
    }
    if (bias_.gradient) {
      add_column_sums(program, gradient.grid(),
                      BiasGradientJob{gradient, {bias_.gradient.floats(), pass.accumulates}},
                      stream_id);
    }
  }

  Activation activation_;
  float frequency_;
  DeviceParameter weights_;
  DeviceParameter bias_;
  Value given_;
  /// The same, in the type of a GEMM's operands.
  Matrix inputs_;
  /// These are the outputs themselves, if the derivative can be told from those.
  Matrix preactivations_;
};

template <>
struct LayerDefinition<Dense> : LeafLayer {
  static constexpr std::string_view kName = "Dense";

  static Dense blank() { return {}; }

  static Fields fields(Dense& dense) {
    Fields all{
        {"activation", &dense.activation},
        {.name = "frequency", .member = &dense.frequency, .is_omitted = dense.frequency == 1},
        {std::string(kWeight), &dense.weights}};
    if (dense.bias) all.push_back({std::string(kBias), &*dense.bias, Role::bias});
    return all;
  }

  static InputWidth input_width(const Dense& dense) {
    return InputWidth::last_axis_of(dense.weights);
  }

  static BatchShape output_shape(const Dense& dense, const LayerCheck& check) {
    const Shape& shape = dense.weights.shape();
    check.require(shape.rank() == 2 && shape.elements() > 0,
                  "must have a matrix as its weights, not ", shape);
    if (dense.bias) {
      check.require(dense.bias->shape() == Shape{shape[0]}, "has ", shape[0],
                    " outputs but a bias of ", dense.bias->shape());
    }
    check.require(dense.frequency > 0 && std::isfinite(dense.frequency),
                  "must have a positive frequency, not ", dense.frequency);
    check.require(dense.frequency == 1 || dense.activation == Activation::sine,
                  "has the frequency ", dense.frequency, ", which only a sine can have");
    check.require_width(shape[1]);
    return check.with_width(shape[0]);
  }

  static DType input_type(const Dense& /*dense*/, DTypes types) { return types.operands; }

  static Trace record(const Dense& dense, Recorder& recorder, const Call& call) {
    const DenseLaunches launches(recorder, dense, call);
    return {launches.outputs, launches};
  }

  static TileTrace fuse(const Dense& dense, KernelWriter& writer, const TileCall& call) {
    const TileValue given = call.inputs;
    const TileValue inputs = writer.convert(given, DType::bfloat16);
    const bool trains_weights = writer.trains(call, kWeight);
    const bool trains_bias = dense.bias && writer.trains(call, kBias);
    const int bias = dense.bias ? writer.offset_of(call, kBias) : kNowhere;
    const int bias_at = dense.bias ? writer.share_vector(call, kBias) : kNowhere;
    const TileValue outputs{"", static_cast<int>(dense.weights.shape()[0]), call.output_type,
                            given.follows_trained || trains_weights || trains_bias};

    const std::size_t index = writer.needs.denses.size();
    const bool has_gradient = trains_weights && writer.needs.has_backward;
    writer.needs.denses.push_back({inputs.width, outputs.width, writer.offset_of(call, kWeight),
                                   given.is_float(), outputs.is_float(), writer.held_registers,
                                   has_gradient});
    const std::string weights = text("weights", index);
    const std::string sums = text("gradient", index);
    writer.before("const SharedWeights<Block, kDense", index, "> ", weights, "(block)");
    if (has_gradient) {
      writer.before("WeightGradient<Block, kDense", index, "> ", sums, "(block)");
      writer.write(sums, ".keep(", inputs.name, ')');
      writer.after(sums, ".write_gradient()");
    }
    const auto activation = writer.add_activation(dense.activation, outputs.width, dense.frequency);

    const auto backward = [=, &writer](const TileValue& of_outputs) {
      const TileValue gradient = writer.convert(activation.backward(of_outputs), DType::bfloat16);
      if (has_gradient) writer.write(sums, ".add(", gradient.name, ')');
      if (trains_bias)
        writer.add_column_sums(bias, outputs.width,
                               gradient.name + (has_gradient ? ", " + sums : ""));
      TileValue earlier;
      if (writer.needs_gradient_of(given)) {
        writer.needs.denses[index].multiplies_backward = true;
        earlier = writer.define(given, "dense_backward<", given.type(), ">(", weights, ", ",
                                gradient.name, ')');
      }
      if (has_gradient) writer.write(sums, ".release()");
      return earlier;
    };
    return {writer.define(outputs, "dense_forward<", outputs.type(), ", ", bias_at, ">(", weights,
                          ", ", inputs.name, ", ", activation.name, ')'),
            backward};
  }
};

}  // namespace tenure::detail
