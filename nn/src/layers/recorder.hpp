// Layers add their forward launches to a program, and return a function that adds the backward
// ones. A backward pass never writes what the forward pass left, so it may run many times, and on
// two streams. Where a layer reads a matrix that it also passes on, it calls `Program::keep`.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <tenure/internal/model_walk.hpp>

#include "optimizers/step_kernels.hpp"
#include "ranks/shard.hpp"
#include "runtime/device_weights.hpp"
#include "runtime/input_check.hpp"
#include "runtime/program.hpp"

namespace tenure::detail {

/// The activations that pass from layer to layer.
template <class Numbers>
struct LayerValue {
  Numbers matrix;
  /// Whether a trained parameter lies before it, so that its gradient is always needed.
  bool follows_trained = false;
};
using Value = LayerValue<Matrix>;

struct BackwardPass {
  Program& program;
  /// Whether the gradient must go all the way to the model's inputs.
  bool reaches_inputs = false;
  bool accumulates = false;
  /// What this rank's gradients will be multiplied by, before the ranks add them up.
  double weight = 1;

  [[nodiscard]] bool needs_gradient_of(const auto& value) const {
    return reaches_inputs || value.follows_trained;
  }
};

template <class Numbers>
struct TraceOf {
  LayerValue<Numbers> outputs;
  /// From the gradient of the outputs to that of the inputs, or to none if that is not needed.
  /// Call it only if the gradient of the outputs is needed.
  std::function<Numbers(const BackwardPass&, const Numbers&)> backward;
};
using Trace = TraceOf<Matrix>;

/// One use of a layer.
struct Call {
  std::string place;
  Value inputs;
  /// The type that the next layer prefers. Float32 is always accepted.
  DType output_type = DType::float32;
  /// Whether a product may round its results all the same, as it does under PyTorch's autocast.
  bool may_round = false;
};

/// What a layer's preferred input type may depend on.
struct DTypes {
  /// The type that the next layer prefers.
  DType outputs;
  /// The type of a GEMM's operands.
  DType operands;
};

struct Recorder {
  Program& program;
  const DeviceWeights& weights;
  InputCheck& input_check;
  Shard shard;
  /// Null unless the pass trains, with dropout, batch statistics and the parameters' gradients.
  StepState* state = nullptr;
  /// Whether a backward pass may follow.
  bool has_backward = false;
  /// cuBLASLt's ReLU may turn NaN into 0. A whole step can afford that, as it skips such inputs
  /// and shows nobody its outputs.
  bool may_hide_nan = false;
  /// The key of this pass's random numbers, and how many of those are taken.
  const std::uint64_t* key = nullptr;
  std::int64_t draws = 0;

  [[nodiscard]] bool trains() const { return state != nullptr; }
  /// The flag that makes a step be skipped. It is null unless the pass trains.
  [[nodiscard]] int* bad_input() const { return trains() ? &state->bad_input : nullptr; }
  /// One of a layer's own. It has no gradient unless the pass trains it.
  [[nodiscard]] DeviceParameter parameter(const auto& call, std::string_view name) const {
    DeviceParameter found = weights.find(inside(call.place, name));
    if (!trains()) found.gradient = found.pending = {};
    return found;
  }
};

/// Adds the kernel that draws the key for a pass that trains with dropout.
const std::uint64_t* add_random_key(Program& program, StepState* state, const Shard& shard);

/// The trace of a layer that changes nothing.
inline Trace pass_through(const Call& call) {
  return {call.inputs, [](const BackwardPass& /*pass*/, const Matrix& same) { return same; }};
}

/// The trace of several things in turn.
template <class Numbers>
TraceOf<Numbers> in_turn(std::vector<TraceOf<Numbers>> traces) {
  const LayerValue<Numbers> outputs = traces.back().outputs;
  return {outputs, [traces = std::move(traces)](const BackwardPass& pass, Numbers gradient) {
            for (std::size_t index = traces.size(); index-- > 0;) {
              if (!pass.needs_gradient_of(traces[index].outputs)) break;
              gradient = traces[index].backward(pass, gradient);
            }
            return gradient;
          }};
}

/// For a layer that trains nothing, and adds its launch each way by `add(program, from, to)`.
template <class Forward, class Backward>
Trace record_both_ways(Recorder& recorder, const Call& call, Grid grid, const Forward& forward,
                       const Backward& backward) {
  const Matrix outputs = recorder.program.allocate_matrix(grid, call.output_type);
  forward(recorder.program, call.inputs.matrix, outputs);
  return {
      {outputs, call.inputs.follows_trained},
      [backward, inputs = call.inputs.matrix](const BackwardPass& pass, const Matrix& gradient) {
        const Matrix earlier = pass.program.allocate_matrix(inputs.grid(), inputs.type);
        backward(pass.program, gradient, earlier);
        return earlier;
      }};
}

/// The matrix itself, or a copy if its type is another.
Matrix add_conversion(Program& program, const Matrix& matrix, DType type);

/// The type of a product's results that may be rounded. The CPU would gain no time by that.
inline DType rounded_type(const Program& program) {
  return program.context().stream.device().is_cuda() ? program.operand_type() : DType::float32;
}

/// The type in which an activation's inputs may be stored. Rounding them would spoil some.
inline DType preactivation_type(const Program& program, Activation activation) {
  if (activation == Activation::relu) return program.operand_type();
  const bool is_steep = activation == Activation::sine || activation == Activation::exponential;
  return is_steep ? DType::float32 : rounded_type(program);
}

/// Activates `from`, which may be the stage's result. Returns the `preactivations` for
/// `add_activation_backward`, which have `kept_type` if it must make room for them.
Matrix add_activation(Recorder& recorder, Chain::Activate stage, const Matrix& from,
                      DType kept_type);

/// Takes the gradient of an activation's outputs back to its inputs, times `factor`.
Matrix add_activation_backward(Program& program, Activation activation,
                               const Matrix& preactivations, const Matrix& gradient, DType type,
                               float factor = 1);

}  // namespace tenure::detail
