#include <algorithm>
#include <span>
#include <utility>

#include <tenure/internal/table/scalings.hpp>

namespace tenure::detail::table {
namespace {

std::vector<Affine> affines_of(const Scaling& scaling) {
  const std::vector<double> centers = scaling.center.to_doubles();
  const std::vector<double> factors = scaling.factor.to_doubles();
  const std::vector<double> offsets = scaling.offset.to_doubles();
  std::vector<Affine> affines(centers.size());
  for (std::size_t i = 0; i < affines.size(); ++i)
    affines[i] = {centers[i], factors[i], offsets[i]};
  return affines;
}

Scaling scaling_of(std::span<const Affine> affines) {
  const auto gathered = [affines](double Affine::* part) {
    std::vector<double> values(affines.size());
    std::ranges::transform(affines, values.begin(), part);
    return Parameter::from_doubles({std::ssize(values)}, values);
  };
  return {gathered(&Affine::center), gathered(&Affine::factor), gathered(&Affine::offset)};
}

/// Adds `step` to the layer index with which each parameter's name begins.
void renumber(Weights& weights, int step) {
  Weights moved;
  for (const auto& [name, parameter] : weights) {
    std::size_t digits = 0;
    const int index = std::stoi(name, &digits);
    moved.emplace(std::to_string(index + step) + name.substr(digits), parameter);
  }
  weights = std::move(moved);
}

}  // namespace

void take_scalings(Model& model, Encoding& encoding) {
  std::vector<Layer>& layers = model.root.children;
  // Removing a layer would misalign the layers' train modes. No model that the trainer standardises
  // has those, or a `View`.
  if (!model.root.child_modes.empty() || model.fixed_batch_size()) return;
  if (const auto* first = std::get_if<Scaling>(&layers.front());
      first != nullptr && layers.size() > 1) {
    encoding.input_scaling = affines_of(*first);
    layers.erase(layers.begin());
  }
  const auto* last = std::get_if<Scaling>(&layers.back());
  if (last != nullptr && layers.size() > 1 && encoding.target.value().is_number()) {
    encoding.output_scaling = affines_of(*last).front();
    layers.pop_back();
  }
}

void take_scalings(Checkpoint& checkpoint, Encoding& encoding) {
  take_scalings(checkpoint.model, encoding);
  if (!encoding.input_scaling.empty()) renumber(checkpoint.optimizer_state, -1);
}

void add_scalings(Checkpoint& checkpoint, const Encoding& encoding) {
  std::vector<Layer>& layers = checkpoint.model.root.children;
  std::vector<TrainMode>& modes = checkpoint.model.root.child_modes;
  if (!encoding.input_scaling.empty()) {
    if (!modes.empty()) modes.emplace(modes.begin());
    layers.insert(layers.begin(), scaling_of(encoding.input_scaling));
    renumber(checkpoint.optimizer_state, 1);
  }
  if (encoding.output_scaling) layers.emplace_back(scaling_of({&*encoding.output_scaling, 1}));
}

}  // namespace tenure::detail::table
