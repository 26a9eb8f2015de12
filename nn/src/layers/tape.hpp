// Layers add their forward launches to a program, and give back a function that adds the backward
// ones. Those never write what the forward pass left, so they may run many times, on two streams.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "ranks/shard.hpp"
#include "runtime/device_weights.hpp"
#include "runtime/program.hpp"

namespace tenure::detail {

/// What passes from layer to layer.
struct Value {
  Matrix matrix;
  /// Whether a trained parameter lies before it, so that its gradient is always needed.
  bool follows_trained = false;
};

struct BackwardPass {
  Program& program;
  /// Whether the gradient must go all the way to the model's inputs.
  bool reaches_inputs = false;
  bool accumulates = false;
  /// What this rank's gradients will be multiplied by, before the ranks add them up.
  double weight = 1;

  [[nodiscard]] bool needs_gradient_of(const Value& value) const {
    return reaches_inputs || value.follows_trained;
  }
};

struct Trace {
  Value outputs;
  /// From the gradient of the outputs to that of the inputs, or to none if that is not needed.
  /// Call it only if the gradient of the outputs is needed.
  std::function<Matrix(const BackwardPass&, const Matrix&)> backward;
};

struct Recorder {
  Program& program;
  const DeviceWeights& weights;
  Shard shard;
  bool trains = false;
  /// cuBLASLt's ReLU may turn NaN into 0. A whole step can afford that, as it skips such inputs
  /// and shows nobody its outputs.
  bool may_hide_nan = false;
  // For training: the flag that spoils a step, and dropout's key and the draws that it has used.
  int* bad_input = nullptr;
  const std::uint64_t* key = nullptr;
  std::int64_t draws = 0;
};

/// One use of a layer.
struct Call {
  std::string place;
  Value inputs;
  /// The type that the next layer would like. Float32 is always granted.
  DType output_type = DType::float32;
};

Trace record(Recorder& recorder, const Layer& layer, const Call& call);
Trace record(Recorder& recorder, const Dense& dense, const Call& call);
Trace record(Recorder& recorder, const BatchNorm& norm, const Call& call);
Trace record(Recorder& recorder, const Stack& stack, const Call& call);
Trace record(Recorder& recorder, const Parallel& parallel, const Call& call);

/// The type in which a stack would like its inputs, if its outputs are to have `output_type`.
DType input_type(const Stack& stack, DType output_type, DType operand_type);

/// The matrix itself, or a copy if its type is another.
Matrix add_conversion(Program& program, const Matrix& matrix, DType type);

/// Whether the backward pass needs what went into an activation, and not just what came out.
constexpr bool needs_preactivations(Activation activation) {
  return activation != Activation::linear && activation != Activation::relu;
}

/// From the gradient of an activation's outputs, that of its `sums`, in the given type.
Matrix add_activation_backward(Program& program, Activation activation, const Matrix& sums,
                               const Matrix& gradient, DType type);

}  // namespace tenure::detail
