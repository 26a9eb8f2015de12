#include "last_layer_loss.hpp"

#include <algorithm>
#include <array>

#include <tenure/loss/linear_cross_entropy.hpp>

namespace tenure::detail {
namespace {

/// An untracked view. With `rank` 1, it is the single row.
std::optional<TensorOut> untracked(const Program& program, const Matrix& matrix, int rank = 2) {
  if (!matrix) return std::nullopt;
  if (matrix.type == DType::float32) return program.floats_of(matrix, rank);
  return TensorView(program.context().stream.device(), static_cast<BFloat16*>(matrix.data),
                    {matrix.rows, matrix.columns}, std::array{matrix.pitch, std::int64_t{1}});
}

}  // namespace

bool fuses_last_layer(const DeviceModel& device_model, const PlanKey& key) {
  // With fewer, the passes over the hidden rows would cost more than those over the logits save.
  constexpr std::int64_t kFewestLogits = std::int64_t{1} << 26;
  constexpr std::int64_t kFewestClasses = 256;
  const auto* last = std::get_if<Dense>(&device_model.model.root.children.back());
  return device_model.options.use_fused_paths && key.purpose == Purpose::step && key.has_labels &&
         !key.has_weights && std::holds_alternative<CrossEntropy>(device_model.objective) &&
         last != nullptr && last->activation == Activation::linear &&
         device_model.outputs >= std::max(kFewestClasses, last->weights.shape()[1]) &&
         key.shard.rows >= kFewestLogits / device_model.outputs;
}

Matrix add_last_layer_loss(Program& program, DeviceModel& device_model, const Value& hidden,
                           const TensorIn& labels, const TensorOut& loss) {
  const std::vector<Layer>& layers = device_model.model.root.children;
  const std::string place = std::to_string(layers.size() - 1);
  const DeviceParameter weights = device_model.weights.find(inside(place, kWeight));
  const DeviceParameter bias = std::get<Dense>(layers.back()).bias
                                   ? device_model.weights.find(inside(place, kBias))
                                   : DeviceParameter{};
  const Matrix inputs = add_conversion(program, hidden.matrix, program.operand_type());
  const Matrix earlier = hidden.follows_trained
                             ? program.allocate_matrix(inputs.grid(), hidden.matrix.type)
                             : Matrix{};
  const LinearCrossEntropyOptions options{
      .bias = untracked(program, bias.values, 1),
      .label_smoothing = std::get<CrossEntropy>(device_model.objective).label_smoothing,
      .precision = program.context().precision};
  const LinearGradients gradients{untracked(program, earlier), untracked(program, weights.gradient),
                                  untracked(program, bias.gradient, 1)};
  program.add(StreamId::main, [=, rows = untracked(program, inputs).value(),
                               matrix = untracked(program, weights.as(inputs.type)).value(),
                               &workspace = device_model.workspace](const Stream& stream) {
    linear_cross_entropy_with_gradient(rows, matrix, labels, gradients, workspace, stream, options,
                                       {loss});
  });
  return earlier;
}

}  // namespace tenure::detail
