#include <tenure/internal/model_walk.hpp>
#include <tenure/internal/random.hpp>
#include <tenure/nn/model.hpp>

namespace tenure {

using namespace detail;

namespace {

/// The train modes that a layer gives those inside it, or null.
template <class AnyLayer>
auto* inner_modes(AnyLayer& layer) {
  auto* stack = std::get_if<Stack>(&layer);
  auto* parallel = std::get_if<Parallel>(&layer);
  return stack != nullptr      ? &stack->child_modes
         : parallel != nullptr ? &parallel->branch_modes
                               : nullptr;
}

}  // namespace

void detail::require_matching(const char* operation, const Weights& given, const Weights& wanted) {
  for (const auto& [name, parameter] : wanted) {
    const auto match = given.find(name);
    if (match == given.end()) fail(operation, "no value is given for ", name);
    if (match->second.shape() != parameter.shape()) {
      fail(operation, name, " is ", match->second.shape(), " where ", parameter.shape(),
           " is wanted");
    }
  }
  for (const auto& [name, parameter] : given) {
    if (!wanted.contains(name)) fail(operation, "the model has no parameter ", name);
  }
}

Weights Model::weights() const {
  Weights all;
  for_each_parameter(root, [&](const std::string& name, const Parameter& parameter, Role /*role*/) {
    all.emplace(name, parameter);
  });
  return all;
}

void Model::set_weights(const Weights& replacements) {
  require_matching("Model::set_weights", replacements, weights());
  Stack changed = root;
  for_each_layer(changed.children, [&](const std::string& place, Layer& layer) {
    for_each_parameter(fields_of(layer),
                       [&](const std::string& name, Parameter& own, Role /*role*/) {
                         own = replacements.at(inside(place, name));
                       });
  });
  root = std::move(changed);
}

void Model::attach(std::string_view type, const std::shared_ptr<const LayerFunction>& function) {
  for_each_layer(root.children, [&](const std::string& /*place*/, Layer& layer) {
    auto* custom = std::get_if<CustomLayer>(&layer);
    if (custom != nullptr && custom->type == type) custom->function = function;
  });
}

std::optional<TrainMode> Model::other_train_mode() const {
  std::vector<TrainMode> modes{train_mode};
  modes.insert(modes.end(), root.child_modes.begin(), root.child_modes.end());
  for_each_layer(root.children, [&](const std::string& /*place*/, const Layer& layer) {
    if (const auto* inner = inner_modes(layer))
      modes.insert(modes.end(), inner->begin(), inner->end());
  });
  for (const TrainMode& mode : modes) {
    if (mode != TrainMode() && mode != TrainMode::normal_bp()) return mode;
  }
  return std::nullopt;
}

void Model::use_backpropagation() {
  for_each_layer(root.children, [](const std::string& /*place*/, Layer& layer) {
    if (auto* inner = inner_modes(layer)) inner->clear();
  });
  root.child_modes.clear();
  train_mode = TrainMode::normal_bp();
}

Model make_mlp(const std::vector<std::int64_t>& widths, const MlpOptions& options) {
  if (widths.size() < 2) fail("make_mlp", "two widths or more are needed, not ", widths.size());
  Model model;
  std::vector<Layer>& layers = model.root.children;
  for (std::size_t next = 1; next < widths.size(); ++next) {
    const bool is_hidden = next + 1 < widths.size();
    // A SIREN's last layer is linear, but starts as its hidden ones do.
    const bool is_siren =
        options.activation == Activation::sine && !options.batch_norm && widths.size() > 2;
    const Activation activation =
        is_siren || (is_hidden && !options.batch_norm) ? options.activation : Activation::linear;
    const Dense dense = Dense::random(
        widths[next - 1], widths[next],
        {activation, options.bias, random_bits(options.seed, next), options.frequency, next == 1});
    layers.emplace_back(is_hidden ? dense : Dense{dense.weights, dense.bias});
    if (!is_hidden) break;
    if (options.batch_norm) layers.emplace_back(BatchNorm(widths[next]).then(options.activation));
    if (options.dropout != 0) layers.emplace_back(Dropout{options.dropout});
  }
  model.validate();
  return model;
}

}  // namespace tenure
