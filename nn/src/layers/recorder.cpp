#include "recorder.hpp"

#include "layers/all.hpp"

namespace tenure::detail {

const std::uint64_t* add_random_key(Program& program, StepState* state, const Shard& shard) {
  auto* key = program.allocate_array<std::uint64_t>(1);
  program.add_kernel(DropoutKeyKernel{state, key, shard.salt});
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
  return program.add_stage(matrix,
                           Chain::Derive{.result = program.allocate_matrix(matrix.grid(), type)});
}

Matrix add_activation(Recorder& recorder, Chain::Activate stage, const Matrix& from,
                      DType kept_type) {
  Program& program = recorder.program;
  const Matrix& result = stage.result;
  const bool is_linear = stage.activation == Activation::linear;
  const bool changes_inputs = stage.bias != nullptr || stage.frequency != 1;
  if (is_linear && !changes_inputs && from.data == result.data) return {};
  // ReLU's derivative can be told from its outputs.
  const bool keeps_inputs = recorder.has_backward && !is_linear &&
                            (stage.activation != Activation::relu || result.type != kept_type);
  Matrix kept = result;
  if (keeps_inputs) {
    kept = from.data != result.data ? from : program.allocate_matrix(from.grid(), kept_type);
    if (changes_inputs || kept.data != from.data) stage.preactivations = kept;
  }
  program.add_stage(from, stage);
  if (recorder.has_backward && !is_linear && !keeps_inputs) program.keep(result);
  return kept;
}

Matrix add_activation_backward(Program& program, Activation activation,
                               const Matrix& preactivations, const Matrix& gradient, DType type,
                               float factor) {
  if (activation == Activation::linear) return add_conversion(program, gradient, type);
  return program.add_stage(gradient, Chain::Derive{activation, preactivations, factor,
                                                   program.allocate_matrix(gradient.grid(), type)});
}

}  // namespace tenure::detail
