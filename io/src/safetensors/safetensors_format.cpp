#include "safetensors_format.hpp"

#include <tenure/internal/model_walk.hpp>

namespace tenure::detail::safetensors {
namespace {

void name_layer(const Layer& layer, const std::string& place, const std::string& module,
                ParameterPaths& names);

/// How many modules of a Sequential the layer takes.
std::size_t modules_of(const Layer& layer) {
  for (const Field& field : fields_of(layer)) {
    const auto* activation = std::get_if<Activation*>(&field.member);
    if (activation != nullptr && **activation != Activation::linear) return 2;
  }
  return 1;
}

void name_stack(const Stack& stack, const std::string& place, const std::string& module,
                ParameterPaths& names) {
  std::size_t modules = 0;
  for (std::size_t index = 0; index < stack.children.size(); ++index) {
    name_layer(stack.children[index], inside(place, index), inside(module, modules), names);
    modules += modules_of(stack.children[index]);
  }
}

void name_layer(const Layer& layer, const std::string& place, const std::string& module,
                ParameterPaths& names) {
  const auto name = [&](const std::string& own, const Parameter& /*parameter*/, Role /*role*/) {
    names.emplace(inside(place, own), inside(module, own));
  };
  for_each_parameter(fields_of(layer), name);

  if (const auto* stack = std::get_if<Stack>(&layer)) name_stack(*stack, place, module, names);
  if (const auto* parallel = std::get_if<Parallel>(&layer)) {
    for (std::size_t index = 0; index < parallel->branches.size(); ++index) {
      const Layer& branch = parallel->branches[index];
      // With its activation, a branch needs a Sequential around it.
      const std::string own = inside(module, index);
      name_layer(branch, inside(place, index), modules_of(branch) > 1 ? inside(own, 0) : own,
                 names);
    }
  }
}

}  // namespace

ParameterPaths torch_names(const Model& model) {
  ParameterPaths names;
  name_stack(model.root, "", "", names);
  return names;
}

std::string beside(const std::string& name, std::string_view other) {
  return name.substr(0, name.rfind('.') + 1).append(other);
}

}  // namespace tenure::detail::safetensors
