#pragma once

#include <cmath>

#include "definition.hpp"
#include "products/products.hpp"

namespace tenure::detail {

class DenseLaunches {
 public:
  /// Adds the forward pass.
  DenseLaunches(Recorder& recorder, const Dense& dense, const Call& call)
      : activation_(dense.activation),
        frequency_(dense.frequency),
        weights_(recorder.parameter(call, kWeight)),
        bias_(dense.bias ? recorder.parameter(call, kBias) : DeviceParameter{}),
        given_(call.inputs),
        products_(recorder.program,
                  add_conversion(recorder.program, given_.matrix, recorder.program.operand_type()),
                  weights_.as(recorder.program.operand_type()),
                  activation_ != Activation::linear && !has_relu_epilogue(recorder)) {
    const Grid grid{given_.matrix.rows, weights_.values.rows};
    const bool rounds = call.may_round && call.output_type == DType::float32;
    outputs.matrix = recorder.program.allocate_matrix(
        grid, rounds ? rounded_type(recorder.program) : call.output_type);
    outputs.follows_trained = given_.follows_trained || weights_.gradient || bias_.gradient;
    preactivations_ = add_forward(recorder);
  }

  /// Adds the backward pass.
  Matrix operator()(const BackwardPass& pass, const Matrix& of_outputs) const {
    Program& program = pass.program;
    const Matrix gradient = add_activation_backward(program, activation_, preactivations_,
                                                    of_outputs, program.operand_type(), frequency_);
    // Only the chain of input gradients is serial. Where that ends, the main stream is free.
    const bool goes_on = pass.needs_gradient_of(given_);
    products_.add_gradients(program, gradient,
                            {weights_.gradient, bias_.gradient, pass.accumulates,
                             goes_on ? StreamId::side : StreamId::main});
    if (!goes_on) return {};

    const Matrix earlier = program.allocate_matrix(given_.matrix.grid(), given_.matrix.type);
    products_.add_backward(program, gradient, earlier);
    return earlier;
  }

  Value outputs;

 private:
  [[nodiscard]] bool has_relu_epilogue(const Recorder& recorder) const {
    return activation_ == Activation::relu && recorder.may_hide_nan;
  }

  /// Returns the preactivations.
  Matrix add_forward(Recorder& recorder) const {
    Program& program = recorder.program;
    const Matrix& result = outputs.matrix;
    const DType kept_type = preactivation_type(program, activation_);
    Chain::Activate stage{activation_, bias_.values.floats(), frequency_, {}, result};
    if (products_.is_thin()) {
      products_.add_forward(program, result);
      return add_activation(recorder, stage, result, kept_type);
    }

    const auto fuses = [&](const Matrix& sums, Epilogue epilogue) {
      return products_.add_forward(program, sums, epilogue, bias_.as(sums.type).data);
    };
    if (has_relu_epilogue(recorder) &&
        fuses(result, bias_.values ? Epilogue::bias_relu : Epilogue::relu)) {
      return result;
    }
    const bool is_simple = activation_ == Activation::relu || activation_ == Activation::linear;
    const DType type = is_simple || result.type == kept_type ? result.type : DType::float32;
    const bool is_apart = type != result.type || (recorder.has_backward && !is_simple);
    Matrix sums = is_apart ? program.allocate_matrix(result.grid(), type) : result;
    if (bias_.values && fuses(sums, Epilogue::bias)) {
      stage.bias = nullptr;
    } else {
      // The product is not rounded before the bias is added, which may cancel most of it.
      if (bias_.values && type != DType::float32) sums = program.allocate_matrix(result.grid());
      products_.add_forward(program, sums);
    }
    return add_activation(recorder, stage, sums, kept_type);
  }

  Activation activation_;
  float frequency_;
  DeviceParameter weights_;
  DeviceParameter bias_;
  Value given_;
  DenseProducts products_;
  Matrix preactivations_;
};

/// A dense layer without its bias and activation. Its gradient must have the type of operands.
inline DualTrace record_dual_products(Recorder& recorder, const DualCall& call) {
  Program& program = recorder.program;
  const DeviceParameter weights = recorder.parameter(call, kWeight);
  const DualValue inputs = call.inputs;
  const DualMatrix sums = allocate_dual(program, {inputs.matrix.value.rows, weights.values.rows});
  const auto multiply = [&](const Matrix& part, const Matrix& result) {
    const DType type = program.operand_type();
    program.keep(part);
    const DenseProducts products(program, add_conversion(program, part, type), weights.as(type),
                                 false);
    products.add_forward(program, result);
    return products;
  };
  const DenseProducts of_value = multiply(inputs.matrix.value, sums.value);
  const DenseProducts of_tangent = multiply(inputs.matrix.tangent, sums.tangent);

  const auto backward = [=](const BackwardPass& pass, const DualMatrix& gradient) {
    const DenseProducts::Gradients to{weights.gradient, {}, true, StreamId::main};
    of_value.add_gradients(pass.program, gradient.tangent, to);
    pass.program.join();  // Or the two might share a launch, and add to one place at once.
    of_tangent.add_gradients(pass.program, gradient.value, to);
    if (!pass.needs_gradient_of(inputs)) return DualMatrix{};
    const DualMatrix earlier = allocate_dual(pass.program, inputs.matrix.grid());
    of_value.add_backward(pass.program, gradient.value, earlier.value);
    of_value.add_backward(pass.program, gradient.tangent, earlier.tangent);
    return earlier;
  };
  return {{sums, inputs.follows_trained || weights.gradient}, backward};
}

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

  static DualTrace record_dual(const Dense& dense, Recorder& recorder, const DualCall& call) {
    const DualTrace products = record_dual_products(recorder, call);
    return in_turn<DualMatrix>(
        {products,
         record_affine(recorder.program,
                       {.activation = dense.activation,
                        .frequency = dense.frequency,
                        .bias = dense.bias ? recorder.parameter(call, kBias) : DeviceParameter{},
                        .gradient_type = recorder.program.operand_type()},
                       products.outputs)});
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
    writer.before("const Block::Weights<kDense", index, "> ", weights, "(block)");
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
    return {writer.define_whole(outputs, "dense_forward<", writer.whole_type(outputs), ", ",
                                bias_at, ">(block, ", weights, ", ",
                                KernelWriter::whole_name(inputs), ", ", activation.name, ')'),
            backward};
  }
};

}  // namespace tenure::detail
