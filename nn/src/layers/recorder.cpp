#include "recorder.hpp"

#include "layers/all.hpp"

namespace tenure::detail {

DeviceParameter Recorder::parameter(const Call& call, std::string_view name) const {
  DeviceParameter found = weights.find(inside(call.place, name));
  if (!trains()) found.gradient = found.pending = {};
  return found;
}

const std::uint64_t* Recorder::random_key() {
  if (key == nullptr) {
    auto* drawn = program.allocate_array<std::uint64_t>(1);
    program.add_kernel(DropoutKeyKernel{state, drawn, shard.salt});
    key = drawn;
  }
  return key;
}

DType input_type_of(const Layer& layer, DTypes types) {
  return with_layer_definition(
      layer, [&](auto definition, const auto& own) { return definition.input_type(own, types); });
}

Trace record_layer(const Layer& layer, Recorder& recorder, const Call& call) {
  return with_layer_definition(layer, [&](auto definition, const auto& own) {
    return definition.record(own, recorder, call);
  });
}

std::optional<std::string> unfusable_kind(const Layer& layer) {
  const auto* parallel = std::get_if<Parallel>(&layer);
  if (parallel != nullptr && parallel->combine == Combine::filter)
    return "a Parallel with a filter";
  if (std::visit([]<class Kind>(const Kind& /*own*/) { return FusedLayer<Kind>; }, layer))
    return std::nullopt;
  return text(std::holds_alternative<Embedding>(layer) ? "an " : "a ", kind_of(layer));
}

TileTrace fuse_layer(const Layer& layer, KernelWriter& writer, const TileCall& call) {
  return std::visit(
      [&]<class Kind>(const Kind& own) -> TileTrace {
        if constexpr (FusedLayer<Kind>) {
          return LayerDefinition<Kind>::fuse(own, writer, call);
        } else {
          fail<Error>("Session", "layer ", call.place, " cannot be fused");
        }
      },
      layer);
}

Matrix add_conversion(Program& program, const Matrix& matrix, DType type) {
  if (matrix.type == type) return matrix;
  const Matrix copy = program.allocate_matrix(matrix.grid(), type);
  program.add_kernel(ActivationBackwardKernel{Activation::linear, {matrix, matrix, copy}});
  return copy;
}

Matrix add_activation_backward(Program& program, Activation activation,
                               const Matrix& preactivations, const Matrix& gradient, DType type,
                               float factor) {
  if (activation == Activation::linear) return add_conversion(program, gradient, type);
  const Matrix result = program.allocate_matrix(preactivations.grid(), type);
  program.add_kernel(
      ActivationBackwardKernel{activation, {preactivations, gradient, result, factor}});
  return result;
}

}  // namespace tenure::detail
