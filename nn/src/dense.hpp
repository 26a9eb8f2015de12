// A dense layer's launches. Each asks for a fused epilogue first, and falls back to a kernel.
#pragma once

#include "device_weights.hpp"
#include "program.hpp"

namespace tenure::detail {

/// What the forward pass of a layer leaves for the backward pass.
struct DenseTrace {
  const MountedDense* layer;
  Matrix inputs;
  /// Before the activation. They are the outputs themselves, if the slope can be told from those.
  Matrix sums;
  TensorView<float> outputs;
  /// The bits of a fused ReLU, or null.
  void* mask = nullptr;
};

DenseTrace add_forward(Program& program, const MountedDense& layer, const Matrix& inputs,
                       bool for_training);

/// Turns the gradient of the layer's outputs into that of its sums, in place.
void add_activation_backward(Program& program, const DenseTrace& trace, const Matrix& gradient);

/// From the gradient of the layer's sums, those of its parameters.
void add_parameter_gradients(Program& program, Lane lane, const DenseTrace& trace,
                             const Matrix& gradient);

/// From the gradient of the layer's sums, that of the sums of the layer before it.
Matrix add_backward(Program& program, const MountedDense& layer, const Matrix& gradient,
                    const DenseTrace& before);

}  // namespace tenure::detail
