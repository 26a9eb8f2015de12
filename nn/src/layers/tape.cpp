// Stacks, and the layers that are a single kernel.
#include "tape.hpp"

#include <ranges>
#include <vector>

#include <tenure/internal/model_walk.hpp>

#include "layer_kernels.hpp"

namespace tenure::detail {
namespace {

Trace untouched(const Call& call) {
  return {call.inputs, [](const BackwardPass& /*pass*/, const Matrix& same) { return same; }};
}

/// For a layer that trains nothing. `forward` writes its `to`, and `backward` gets its matrices
/// here.
template <class Kernel>
Trace record_kernels(Recorder& recorder, const Call& call, Grid outputs, Kernel forward,
                     const Kernel& backward) {
  forward.from = call.inputs.matrix;
  forward.to = recorder.program.allocate_matrix(outputs, call.output_type);
  recorder.program.add_kernel(forward);
  return {{forward.to, call.inputs.follows_trained},
          [backward, inputs = forward.from](const BackwardPass& pass, const Matrix& gradient) {
            Kernel kernel = backward;
            kernel.from = gradient;
            kernel.to = pass.program.allocate_matrix(inputs.grid(), inputs.type);
            pass.program.add_kernel(kernel);
            return kernel.to;
          }};
}

Trace record(Recorder& recorder, const Dropout& dropout, const Call& call) {
  if (!recorder.trains || dropout.probability == 0) return untouched(call);
  const Grid grid = call.inputs.matrix.grid();
  const std::int64_t cells = grid.rows * grid.columns;
  const DropoutKernel kernel{.probability = dropout.probability,
                             .key = recorder.key,
                             .first_draw = recorder.draws + recorder.shard.before(cells)};
  recorder.draws += recorder.shard.in_all(cells);
  return record_kernels(recorder, call, grid, kernel, kernel);
}

Trace record(Recorder& recorder, const Scaling& /*scaling*/, const Call& call) {
  const auto values = [&](std::string_view name) {
    return recorder.weights.find(inside(call.place, name)).values.floats();
  };
  return record_kernels(
      recorder, call, call.inputs.matrix.grid(),
      ScalingKernel{
          .factors = values(kFactor), .centers = values(kCenter), .offsets = values(kOffset)},
      ScalingKernel{.factors = values(kFactor)});
}

Trace record(Recorder& recorder, const View& view, const Call& call) {
  const Grid grid = grid_of(view.shape, false);
  if (grid.columns == call.inputs.matrix.columns) return untouched(call);
  return record_kernels(recorder, call, grid, ReshapeKernel{}, ReshapeKernel{});
}

DType input_type(const Layer& layer, DType output_type, DType operand_type) {
  if (const auto* stack = std::get_if<Stack>(&layer)) {
    return detail::input_type(*stack, output_type, operand_type);
  }
  if (std::holds_alternative<Dropout>(layer) || std::holds_alternative<View>(layer)) {
    return output_type;
  }
  return std::holds_alternative<Dense>(layer) ? operand_type : DType::float32;
}

}  // namespace

DType input_type(const Stack& stack, DType output_type, DType operand_type) {
  for (const Layer& child : std::views::reverse(stack.children)) {
    output_type = input_type(child, output_type, operand_type);
  }
  return output_type;
}

Trace record(Recorder& recorder, const Layer& layer, const Call& call) {
  return std::visit([&](const auto& own) { return record(recorder, own, call); }, layer);
}

Trace record(Recorder& recorder, const Stack& stack, const Call& call) {
  const std::vector<Layer>& children = stack.children;
  std::vector<DType> types(children.size(), call.output_type);
  for (std::size_t index = children.size() - 1; index > 0; --index) {
    types[index - 1] = input_type(children[index], types[index], recorder.program.operand_type());
  }

  std::vector<Trace> traces;
  Value value = call.inputs;
  for (std::size_t index = 0; index < children.size(); ++index) {
    traces.push_back(
        record(recorder, children[index], {inside(call.place, index), value, types[index]}));
    value = traces.back().outputs;
  }
  return {value, [traces = std::move(traces)](const BackwardPass& pass, Matrix gradient) {
            for (const Trace& trace : std::views::reverse(traces)) {
              if (!pass.needs_gradient_of(trace.outputs)) break;
              gradient = trace.backward(pass, gradient);
            }
            return gradient;
          }};
}

Matrix add_conversion(Program& program, const Matrix& matrix, DType type) {
  if (matrix.type == type) return matrix;
  const Matrix copy = program.allocate_matrix(matrix.grid(), type);
  program.add_kernel(ActivationBackwardKernel{Activation::linear, {matrix, matrix, copy}});
  return copy;
}

Matrix add_activation_backward(Program& program, Activation activation, const Matrix& sums,
                               const Matrix& gradient, DType type) {
  if (activation == Activation::linear) {
    return add_conversion(program, gradient, type);
  }
  const Matrix result = program.allocate_matrix(sums.grid(), type);
  program.add_kernel(ActivationBackwardKernel{activation, {sums, gradient, result}});
  return result;
}

}  // namespace tenure::detail
