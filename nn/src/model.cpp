#include <cmath>
#include <tuple>

#include <tenure/nn/model.hpp>

#include "model_walk.hpp"
#include "tensor/src/random.hpp"

namespace tenure {
namespace {

using namespace detail;

template <class StackRef, class Visit>
void for_each_parameter(StackRef& root, const Visit& visit) {
  const auto on_dense = [&](const std::string& place, auto& dense) {
    visit(weight_name(place), dense.weights);
    if (dense.bias) visit(bias_name(place), *dense.bias);
  };
  walk_layers(root, on_dense, kSkipLayer);
}

Parameter uniform(const Shape& shape, float bound, std::uint64_t seed) {
  std::vector<float> values(static_cast<std::size_t>(shape.elements()));
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = bound * ((2 * random_unit<float>(seed, i)) - 1);
  }
  return {shape, values};
}

struct Widths {
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;
};

Widths checked_widths(const Stack& root) {
  Widths widths;
  const auto on_dense = [&](const std::string& place, const Dense& dense) {
    const Shape& shape = dense.weights.shape();
    if (shape.rank() != 2 || shape.elements() == 0) {
      fail("Model", "the weights of layer ", place, " must be a matrix, not ", shape);
    }
    if (dense.bias && dense.bias->shape() != Shape{shape[0]}) {
      fail("Model", "layer ", place, " has ", shape[0], " outputs but a bias of ",
           dense.bias->shape());
    }
    if (widths.outputs != 0 && shape[1] != widths.outputs) {
      fail("Model", "layer ", place, " takes ", shape[1], " inputs but the layer before it gives ",
           widths.outputs);
    }
    std::ignore = name_of(dense.activation);  // Throws for a value outside the enumeration.
    if (widths.inputs == 0) widths.inputs = shape[1];
    widths.outputs = shape[0];
  };
  const auto on_stack = [](const std::string& place, const Stack& stack) {
    if (stack.children.empty()) {
      fail("Model", place.empty() ? "the root" : "stack " + place, " has no layers");
    }
  };
  walk_layers(root, on_dense, on_stack);
  return widths;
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

Dense Dense::random(std::int64_t inputs, std::int64_t outputs, const DenseOptions& options) {
  if (inputs <= 0 || outputs <= 0) {
    fail("Dense::random", "widths must be positive, not ", inputs, " and ", outputs);
  }
  const float bound = 1 / std::sqrt(static_cast<float>(inputs));
  Dense dense{.weights = uniform({outputs, inputs}, bound, random_bits(options.seed, 0)),
              .activation = options.activation};
  if (options.bias) dense.bias = uniform({outputs}, bound, random_bits(options.seed, 1));
  return dense;
}

bool operator==(const Stack&, const Stack&) = default;

// Clang 22 crashes on the variant's own comparison, which is recursive here.
bool operator==(const Layer& a, const Layer& b) {
  const auto equals_b = [&b]<class Kind>(const Kind& layer) {
    const Kind* other = std::get_if<Kind>(&b);
    return other != nullptr && layer == *other;
  };
  return std::visit(equals_b, a);
}

void Model::validate() const { checked_widths(root); }

std::int64_t Model::inputs() const { return checked_widths(root).inputs; }

std::int64_t Model::outputs() const { return checked_widths(root).outputs; }

Weights Model::weights() const {
  Weights all;
  for_each_parameter(root, [&](const std::string& name, const Parameter& parameter) {
    all.emplace(name, parameter);
  });
  return all;
}

void Model::set_weights(const Weights& replacements) {
  require_matching("Model::set_weights", replacements, weights());
  Stack changed = root;
  for_each_parameter(changed, [&](const std::string& name, Parameter& parameter) {
    parameter = replacements.at(name);
  });
  root = std::move(changed);
}

std::optional<TrainMode> Model::other_train_mode() const {
  std::vector<TrainMode> modes{train_mode};
  walk_layers(root, kSkipLayer, [&](const std::string& /*place*/, const Stack& stack) {
    modes.insert(modes.end(), stack.child_modes.begin(), stack.child_modes.end());
  });
  for (const TrainMode& mode : modes) {
    if (mode != TrainMode() && mode != TrainMode::normal_bp()) return mode;
  }
  return std::nullopt;
}

void Model::use_backpropagation() {
  walk_layers(root, kSkipLayer,
              [](const std::string& /*place*/, Stack& stack) { stack.child_modes.clear(); });
  train_mode = TrainMode::normal_bp();
}

Model make_mlp(const std::vector<std::int64_t>& widths, const MlpOptions& options) {
  if (widths.size() < 2) fail("make_mlp", "two widths or more are needed, not ", widths.size());
  Model model;
  for (std::size_t next = 1; next < widths.size(); ++next) {
    const Activation activation =
        next + 1 < widths.size() ? options.activation : Activation::linear;
    model.root.children.emplace_back(
        Dense::random(widths[next - 1], widths[next],
                      {activation, options.bias, random_bits(options.seed, next)}));
  }
  return model;
}

}  // namespace tenure
