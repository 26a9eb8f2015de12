// A dense layer's launches. Each asks for a fused epilogue first, and falls back to a kernel.
#include <algorithm>

#include <tenure/internal/model_walk.hpp>

#include "layer_kernels.hpp"
#include "runtime/add_column_sums.hpp"
#include "runtime/sum_jobs.hpp"
#include "tape.hpp"

namespace tenure::detail {
namespace {

Gemm fused(Gemm gemm, Epilogue epilogue, void* vector) {
  gemm.epilogue = epilogue;
  gemm.vector = vector;
  return gemm;
}

class DenseLaunches {
 public:
  /// Adds the forward pass.
  DenseLaunches(Recorder& recorder, const Dense& dense, const Call& call)
      : activation_(dense.activation),
        weights_(recorder.weights.find(inside(call.place, kWeight))),
        bias_(dense.bias ? recorder.weights.find(inside(call.place, kBias)) : DeviceParameter{}),
        given_(call.inputs),
        inputs_(add_conversion(recorder.program, given_.matrix, recorder.program.operand_type())) {
    const Grid grid{inputs_.rows, weights_.values.rows};
    outputs.matrix = recorder.program.allocate_matrix(grid, call.output_type);
    outputs.follows_trained = given_.follows_trained || weights_.gradient || bias_.gradient;
    sums_ = outputs.matrix;
    add_forward(recorder);
  }

  /// Adds the backward pass.
  Matrix operator()(const BackwardPass& pass, const Matrix& of_outputs) const {
    Program& program = pass.program;
    const Matrix gradient =
        add_activation_backward(program, activation_, sums_, of_outputs, inputs_.type);
    // Only the chain of input gradients is serial. Where that ends, the main stream_id is free.
    const bool goes_on = pass.needs_gradient_of(given_);
    add_parameter_gradients(pass, gradient, goes_on ? StreamId::side : StreamId::main);
    if (!goes_on) return {};

    const Matrix earlier = program.allocate_matrix(inputs_.grid(), given_.matrix.type);
    const Gemm product{
        .k = gradient.columns, .a = gradient.operand(), .b = weights_.as(inputs_.type).operand()};
    program.add_gemm(earlier, product);
    return earlier;
  }

  Value outputs;

 private:
  void add_forward(Recorder& recorder) {
    Program& program = recorder.program;
    const Gemm product{
        .k = inputs_.columns, .a = inputs_.operand(), .b = weights_.as(inputs_.type).transposed()};
    void* bias = bias_.as(sums_.type).data;
    const bool is_linear = activation_ == Activation::linear;

    if (activation_ == Activation::relu && recorder.may_hide_nan) {
      const Epilogue epilogue = bias != nullptr ? Epilogue::bias_relu : Epilogue::relu;
      if (program.add_gemm(sums_, fused(product, epilogue, bias))) return;
    }
    if (is_linear && bias != nullptr &&
        program.add_gemm(sums_, fused(product, Epilogue::bias, bias))) {
      return;
    }

    // A sum is not rounded before its bias, which may cancel most of it.
    const bool is_apart = (recorder.trains && needs_preactivations(activation_)) ||
                          (bias != nullptr && sums_.type != DType::float32);
    if (is_apart) sums_ = program.allocate_matrix(sums_.grid());
    program.add_gemm(sums_, product);
    if (is_linear && bias == nullptr) return;
    const Matrix kept = is_apart && recorder.trains ? sums_ : Matrix{};
    program.add_kernel(
        ActivateKernel<Shift>{activation_, {{bias_.values.floats()}, sums_, kept, outputs.matrix}});
  }

  void add_parameter_gradients(const BackwardPass& pass, const Matrix& gradient,
                               StreamId stream_id) const {
    Program& program = pass.program;
    if (weights_.gradient) {
      Gemm product{.k = gradient.rows, .a = gradient.transposed(), .b = inputs_.operand()};
      const Matrix& to = weights_.gradient;
      // cuBLASLt splits a long sum only if both sides are whole chunks, and is slow with its bias.
      constexpr std::int64_t kLongSum = 1024;
      const bool is_long = gradient.rows > std::max(kLongSum, 4 * to.rows);
      if (is_long && (to.rows | to.columns) % Chunk::kSize != 0) {
        const Matrix padded = program.allocate_matrix({pitch_for(to.rows), to.pitch});
        program.add_gemm(padded, product, stream_id);
        program.add_kernel(BlendKernel{padded, to, pass.accumulates}, stream_id);
      } else {
        if (bias_.gradient && !pass.accumulates && !is_long &&
            program.add_gemm(to, fused(product, Epilogue::sum_a, bias_.gradient.data), stream_id)) {
          return;
        }
        product.beta = pass.accumulates ? 1 : 0;
        program.add_gemm(to, product, stream_id);
      }
    }
    if (bias_.gradient) {
      add_column_sums(program, gradient.grid(),
                      BiasGradientJob{gradient, {bias_.gradient.floats(), pass.accumulates}},
                      stream_id);
    }
  }

  Activation activation_;
  DeviceParameter weights_;
  DeviceParameter bias_;
  Value given_;
  /// In the type of factors.
  Matrix inputs_;
  /// Before the activation. They are the outputs themselves, if the derivative can be told from
  /// those.
  Matrix sums_;
};

}  // namespace

Trace record(Recorder& recorder, const Dense& dense, const Call& call) {
  const DenseLaunches launches(recorder, dense, call);
  return {launches.outputs, launches};
}

}  // namespace tenure::detail
