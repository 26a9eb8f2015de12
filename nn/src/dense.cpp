#include "dense.hpp"

#include "layer_kernels.hpp"
#include "memory/src/round_up.hpp"

namespace tenure::detail {
namespace {

Gemm fused(Gemm gemm, Epilogue epilogue, void* vector, void* mask = nullptr) {
  gemm.epilogue = epilogue;
  gemm.vector = vector;
  gemm.mask = mask;
  return gemm;
}

}  // namespace

DenseTrace add_forward(Program& program, const MountedDense& layer, const Matrix& inputs,
                       bool for_training) {
  const std::int64_t width = layer.weights.rows;
  const bool is_relu = layer.activation == Activation::relu;
  const bool is_linear = layer.activation == Activation::linear;
  const TensorView<float> outputs = program.allocate_matrix(inputs.rows, width);
  DenseTrace trace{&layer, inputs, matrix_of(outputs), outputs};
  if (for_training && !is_relu && !is_linear) {
    trace.sums = matrix_of(program.allocate_matrix(inputs.rows, width));
  }

  const Gemm product{.k = inputs.columns, .a = inputs.factor(), .b = layer.weights.transposed()};
  float* bias = layer.bias.data;

  // cuBLASLt's ReLU may turn NaN into 0. A step can afford that, as it skips such inputs.
  if (is_relu && for_training) {
    const Shape mask_shape{inputs.rows, round_up(width, kMaskRowBits) / 8};
    void* mask = program.allocate<std::uint8_t>(mask_shape).get();
    const Epilogue epilogue = bias != nullptr ? Epilogue::bias_relu : Epilogue::relu;
    if (program.add_product(Lane::main, trace.sums, fused(product, epilogue, bias, mask))) {
      trace.mask = mask;
      return trace;
    }
  }
  if (is_linear && bias != nullptr &&
      program.add_product(Lane::main, trace.sums, fused(product, Epilogue::bias, bias))) {
    return trace;
  }

  program.add_product(Lane::main, trace.sums, product);
  if (!is_linear || bias != nullptr) {
    program.add_kernel(Lane::main,
                       ActivateKernel{layer.activation, {trace.sums, bias, matrix_of(outputs)}});
  }
  return trace;
}

void add_activation_backward(Program& program, const DenseTrace& trace, const Matrix& gradient) {
  if (trace.layer->activation == Activation::linear) return;
  program.add_kernel(Lane::main, SlopeKernel{trace.layer->activation, {trace.sums, gradient}});
}

void add_parameter_gradients(Program& program, Lane lane, const DenseTrace& trace,
                             const Matrix& gradient) {
  const MountedDense& layer = *trace.layer;
  const Gemm product{.k = gradient.rows, .a = gradient.transposed(), .b = trace.inputs.factor()};
  float* bias_gradient = layer.bias_gradient.data;
  if (bias_gradient != nullptr &&
      program.add_product(lane, layer.weights_gradient,
                          fused(product, Epilogue::sum_a, bias_gradient))) {
    return;
  }

  program.add_product(lane, layer.weights_gradient, product);
  if (bias_gradient == nullptr) return;
  // The sum over rows, as a product with ones. They are filled at each step, not once, because a
  // plan may be made inside a capture that is never launched.
  const Matrix ones = matrix_of(program.allocate<float>({gradient.rows}));
  program.add(lane, [ones](const Stream& stream) {
    DeviceSpan<float>(stream.device(), ones.data, ones.columns).fill_async(1, stream);
  });
  program.add_product(lane, layer.bias_gradient,
                      {.k = gradient.rows, .a = ones.factor(), .b = gradient.factor()});
}

Matrix add_backward(Program& program, const MountedDense& layer, const Matrix& gradient,
                    const DenseTrace& before) {
  const Matrix earlier = matrix_of(program.allocate_matrix(gradient.rows, layer.weights.columns));
  const Gemm product{.k = gradient.columns, .a = gradient.factor(), .b = layer.weights.factor()};
  if (before.mask != nullptr &&
      program.add_product(Lane::main, earlier,
                          fused(product, Epilogue::relu_gradient, nullptr, before.mask))) {
    return earlier;
  }
  program.add_product(Lane::main, earlier, product);
  add_activation_backward(program, before, earlier);
  return earlier;
}

}  // namespace tenure::detail
