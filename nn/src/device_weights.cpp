#include "device_weights.hpp"

#include <algorithm>

#include <tenure/tensor/operations.hpp>

#include "memory/src/round_up.hpp"
#include "model_walk.hpp"

namespace tenure::detail {

TensorView<float> DeviceWeights::Slot::in(const TensorView<float>& flat) const {
  if (shape.rank() == 1) return flat.slice(0, offset, columns());
  const Shape padded{rows(), pitch_for(columns())};
  return flat.slice(0, offset, size()).reshape(padded).slice(1, 0, columns());
}

DeviceWeights::Layout DeviceWeights::lay_out(const Model& model, const SessionOptions& options) {
  const bool trains_weights = options.optimizer.has_value();
  const bool trains_biases = trains_weights && !options.freeze_biases;
  Layout layout;
  for (const bool trained : {true, false}) {
    const auto place = [&](const std::string& name, const Parameter& parameter) {
      const Slot slot{parameter.shape(), layout.size, trained};
      layout.slots.emplace(name, slot);
      layout.size += round_up(slot.size(), kAlignment / sizeof(float));
    };
    const auto on_dense = [&](const std::string& layer, const Dense& dense) {
      if (trains_weights == trained) place(weight_name(layer), dense.weights);
      if (dense.bias && trains_biases == trained) place(bias_name(layer), *dense.bias);
    };
    walk_layers(model.root, on_dense, kSkipLayer);
    if (trained) layout.trained_size = layout.size;
  }
  return layout;
}

DeviceWeights::DeviceWeights(const Model& model, const SessionOptions& options,
                             const MemoryPool& pool, const Stream& stream)
    : layout_(lay_out(model, options)),
      memory_(pool, {layout_.size}, stream),
      values_(memory_.view()),
      gradients_(Tensor<float>(pool, {layout_.trained_size}, stream).view()),
      uploaded_(model.weights()) {
  fill(values_, 0.0F, stream);
  fill(gradients_, 0.0F, stream);
  upload(uploaded_);

  const auto mount = [this](const std::string& name, Matrix& value, Matrix& gradient) {
    value = matrix_of(slot(name).in(values_));
    if (slot(name).trained) gradient = matrix_of(slot(name).in(gradients_));
  };
  const auto on_dense = [&](const std::string& place, const Dense& dense) {
    MountedDense layer{dense.activation};
    mount(weight_name(place), layer.weights, layer.weights_gradient);
    if (dense.bias) mount(bias_name(place), layer.bias, layer.bias_gradient);
    layers_.push_back(layer);
  };
  walk_layers(model.root, on_dense, kSkipLayer);
}

const DeviceWeights::Slot& DeviceWeights::slot(std::string_view name) const {
  const auto found = layout_.slots.find(name);
  if (found == layout_.slots.end()) fail("Session", "the model has no parameter ", name);
  return found->second;
}

TensorView<float> DeviceWeights::value(std::string_view name) const {
  return slot(name).in(values_);
}

TensorView<float> DeviceWeights::gradient(std::string_view name) const {
  if (!slot(name).trained) fail("Session::gradient", name, " is not being trained");
  return slot(name).in(gradients_);
}

void DeviceWeights::upload(const Weights& weights) {
  require_matching("Session::set_weights", weights, uploaded_);
  std::vector<float> flat(static_cast<std::size_t>(layout_.size));
  for (const auto& [name, slot] : layout_.slots) {
    const std::vector<float> packed = weights.at(name).to_floats();
    for (std::int64_t row = 0; row < slot.rows(); ++row) {
      std::copy_n(&packed[row * slot.columns()], slot.columns(),
                  &flat[slot.offset + (row * pitch_for(slot.columns()))]);
    }
  }
  Weights kept = weights;
  memory_.flat().memcpy(flat);
  uploaded_ = std::move(kept);
}

Weights DeviceWeights::download(Weights weights) const {
  require_matching("Session::sync_to", uploaded_, weights);
  for (const auto& [name, slot] : layout_.slots) {
    if (slot.trained) weights.at(name) = {slot.shape, slot.in(values_).read_to_vec()};
  }
  return weights;
}

}  // namespace tenure::detail
