#pragma once

#include <utility>
#include <vector>

#include "definition.hpp"

namespace tenure::detail {

template <>
struct LayerDefinition<Stack> {
  static constexpr std::string_view kName = "Stack";

  static Stack blank() { return {}; }
  static Fields fields(Stack& /*stack*/) { return {}; }
  static std::span<Layer> inner_layers(Stack& stack) { return stack.children; }

  static InputWidth input_width(const Stack& stack) {
    for (const Layer& child : stack.children) {
      if (const InputWidth wanted = input_width_of(child); wanted.width != 0) return wanted;
    }
    return {};
  }

  static BatchShape output_shape(const Stack& stack, const LayerCheck& check) {
    if (stack.children.empty()) {
      fail("Model", check.place.empty() ? "the root" : "stack " + check.place, " has no layers");
    }
    BatchShape shape = check.inputs;
    for (std::size_t index = 0; index < stack.children.size(); ++index) {
      shape = check.model.add(inside(check.place, index), stack.children[index], shape);
    }
    return shape;
  }

  static DType input_type(const Stack& stack, DTypes types) {
    for (std::size_t index = stack.children.size(); index-- > 0;) {
      types.outputs = input_type_of(stack.children[index], types);
    }
    return types.outputs;
  }

  static Trace record(const Stack& stack, Recorder& recorder, const Call& call) {
    const std::vector<Layer>& children = stack.children;
    const auto types = output_types(stack, {call.output_type, recorder.program.operand_type()});
    std::vector<Trace> traces;
    Value value = call.inputs;
    for (std::size_t index = 0; index < children.size(); ++index) {
      const bool may_round = index + 1 < children.size()
                                 ? may_round_between(children[index], children[index + 1])
                                 : call.may_round;
      traces.push_back(record_layer(children[index], recorder,
                                    {inside(call.place, index), value, types[index], may_round}));
      value = traces.back().outputs;
    }
    return in_turn(std::move(traces));
  }

  static DualTrace record_dual(const Stack& stack, Recorder& recorder, const DualCall& call) {
    std::vector<DualTrace> traces;
    traces.reserve(stack.children.size());
    for (const Layer& child : stack.children) {
      traces.push_back(record_dual_layer(child, recorder,
                                         {inside(call.place, traces.size()),
                                          traces.empty() ? call.inputs : traces.back().outputs}));
    }
    return in_turn(std::move(traces));
  }

  static TileTrace fuse(const Stack& stack, KernelWriter& writer, const TileCall& call) {
    const auto types = output_types(stack, {call.output_type, DType::bfloat16});
    std::vector<TileTrace> traces;
    TileValue value = call.inputs;
    for (std::size_t index = 0; index < stack.children.size(); ++index) {
      traces.push_back(fuse_layer(stack.children[index], writer,
                                  {inside(call.place, index), value, types[index]}));
      value = traces.back().outputs;
    }
    return {value, [&writer, traces = std::move(traces)](TileValue gradient) {
              for (std::size_t index = traces.size(); index-- > 0;) {
                if (!writer.needs_gradient_of(traces[index].outputs)) break;
                gradient = traces[index].backward(gradient);
              }
              return gradient;
            }};
  }

 private:
  /// Not after a bias: a large one would leave no digits for what the norm keeps.
  static bool may_round_between(const Layer& layer, const Layer& next) {
    const auto* dense = std::get_if<Dense>(&layer);
    return dense != nullptr && !dense->bias &&
           (std::holds_alternative<BatchNorm>(next) || std::holds_alternative<LayerNorm>(next));
  }

  /// For each child, the type that the next one prefers.
  static std::vector<DType> output_types(const Stack& stack, DTypes wanted) {
    std::vector<DType> types(stack.children.size(), wanted.outputs);
    for (std::size_t index = types.size() - 1; index > 0; --index)
      types[index - 1] = input_type_of(stack.children[index], {types[index], wanted.operands});
    return types;
  }
};

}  // namespace tenure::detail
