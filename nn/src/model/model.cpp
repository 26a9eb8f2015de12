#include <tenure/internal/model_walk.hpp>
#include <tenure/internal/random.hpp>
#include <tenure/nn/model.hpp>

namespace tenure {

using namespace detail;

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
  for_each_parameter(changed, [&](const std::string& name, Parameter& parameter, Role /*role*/) {
    parameter = replacements.at(name);
  });
  root = std::move(changed);
}

std::optional<TrainMode> Model::other_train_mode() const {
  std::vector<TrainMode> modes{train_mode};
  walk_layers(root, [&]<class Kind>(const std::string& /*place*/, const Kind& layer) {
    if constexpr (LayerOf<Kind, Stack, Parallel>) {
      modes.insert(modes.end(), inner_modes(layer).begin(), inner_modes(layer).end());
    }
  });
  for (const TrainMode& mode : modes) {
    if (mode != TrainMode() && mode != TrainMode::normal_bp()) return mode;
  }
  return std::nullopt;
}

void Model::use_backpropagation() {
  walk_layers(root, []<class Kind>(const std::string& /*place*/, Kind& layer) {
    if constexpr (LayerOf<Kind, Stack, Parallel>) inner_modes(layer).clear();
  });
  train_mode = TrainMode::normal_bp();
}

Model make_mlp(const std::vector<std::int64_t>& widths, const MlpOptions& options) {
  if (widths.size() < 2) fail("make_mlp", "two widths or more are needed, not ", widths.size());
  Model model;
  std::vector<Layer>& layers = model.root.children;
  for (std::size_t next = 1; next < widths.size(); ++next) {
    const bool is_hidden = next + 1 < widths.size();
    const Activation activation =
        is_hidden && !options.batch_norm ? options.activation : Activation::linear;
    layers.emplace_back(Dense::random(widths[next - 1], widths[next],
                                      {activation, options.bias, random_bits(options.seed, next)}));
    if (!is_hidden) break;
    if (options.batch_norm) layers.emplace_back(BatchNorm(widths[next]).then(options.activation));
    if (options.dropout != 0) layers.emplace_back(Dropout{options.dropout});
  }
  model.validate();
  return model;
}

}  // namespace tenure
