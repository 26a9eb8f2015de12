// Walks over a model's tree, and the names of what they find.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include <tenure/internal/fail.hpp>
#include <tenure/nn/model.hpp>

namespace tenure::detail {

/// One of these layer types, const or not.
template <class Given, class... Kinds>
concept LayerOf = (std::same_as<std::remove_cvref_t<Given>, Kinds> || ...);

/// A place is such as "2.1", and is empty for the root. Parameters are named in the same way.
inline std::string inside(const std::string& place, std::string_view part) {
  return (place.empty() ? "" : place + ".").append(part);
}
inline std::string inside(const std::string& place, std::size_t index) {
  return inside(place, std::to_string(index));
}

// As PyTorch has them, where it has such a thing.
inline constexpr std::string_view kWeight = "weight";
inline constexpr std::string_view kBias = "bias";
inline constexpr std::string_view kRunningMean = "running_mean";
inline constexpr std::string_view kRunningVariance = "running_var";
inline constexpr std::string_view kCenter = "center";
inline constexpr std::string_view kFactor = "factor";
inline constexpr std::string_view kOffset = "offset";
inline constexpr std::string_view kGate = "gate";

auto& inner_layers(LayerOf<Stack> auto& stack) { return stack.children; }
auto& inner_layers(LayerOf<Parallel> auto& parallel) { return parallel.branches; }
auto& inner_modes(LayerOf<Stack> auto& stack) { return stack.child_modes; }
auto& inner_modes(LayerOf<Parallel> auto& parallel) { return parallel.branch_modes; }

/// Calls `visit(place, layer)` with each layer as its own type, depth first, parents first.
template <class Kind, class Visit>
void walk_layers(Kind& layer, const Visit& visit, const std::string& place = "", int depth = 1) {
  visit(place, layer);
  if constexpr (LayerOf<Kind, Stack, Parallel>) {
    if (depth > Model::kMaxDepth)
      fail("Model", "layers are nested over ", Model::kMaxDepth, " deep");
    for (std::size_t index = 0; index < inner_layers(layer).size(); ++index) {
      std::visit([&](auto& inner) { walk_layers(inner, visit, inside(place, index), depth + 1); },
                 inner_layers(layer)[index]);
    }
  }
}

/// What training may do to a parameter.
enum class Role : std::uint8_t { weight, bias, statistic, constant };

/// Calls `visit(name, parameter, role)` for those of one layer, without its inner layers.
template <class Kind, class Visit>
void visit_own_parameters(const std::string& place, Kind& layer, const Visit& visit) {
  if constexpr (LayerOf<Kind, Dense>) {
    visit(inside(place, kWeight), layer.weights, Role::weight);
    if (layer.bias) visit(inside(place, kBias), *layer.bias, Role::bias);
  } else if constexpr (LayerOf<Kind, BatchNorm>) {
    visit(inside(place, kWeight), layer.scale, Role::weight);
    visit(inside(place, kBias), layer.bias, Role::bias);
    visit(inside(place, kRunningMean), layer.running_mean, Role::statistic);
    visit(inside(place, kRunningVariance), layer.running_variance, Role::statistic);
  } else if constexpr (LayerOf<Kind, Scaling>) {
    visit(inside(place, kCenter), layer.center, Role::constant);
    visit(inside(place, kFactor), layer.factor, Role::constant);
    visit(inside(place, kOffset), layer.offset, Role::constant);
  } else if constexpr (LayerOf<Kind, Parallel>) {
    if (!layer.gate) return;
    const bool is_used = layer.combine == Combine::filter;
    visit_own_parameters(inside(place, kGate), *layer.gate,
                         [&](const std::string& name, auto& parameter, Role role) {
                           visit(name, parameter, is_used ? role : Role::constant);
                         });
  }
}

template <LayerOf<Stack> Root, class Visit>
void for_each_parameter(Root& root, const Visit& visit) {
  walk_layers(root, [&](const std::string& place, auto& layer) {
    visit_own_parameters(place, layer, visit);
  });
}

/// Throws unless `given` has exactly the names and shapes of `wanted`.
void require_matching(const char* operation, const Weights& given, const Weights& wanted);

}  // namespace tenure::detail
