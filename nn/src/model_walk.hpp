// Walks over a model's tree, and checks that two of its users share.
#pragma once

#include <string>

#include <tenure/nn/model.hpp>

#include "memory/src/fail.hpp"

namespace tenure::detail {

/// Calls `on_dense(place, dense)` and `on_stack(place, stack)` depth first, parents before
/// children. A place is such as "2.1", and is empty for the root.
template <class StackRef, class OnDense, class OnStack>
void walk_layers(StackRef& stack, const OnDense& on_dense, const OnStack& on_stack,
                 const std::string& place = "", int depth = 1) {
  if (depth > Model::kMaxDepth) fail("Model", "stacks are nested over ", Model::kMaxDepth, " deep");
  on_stack(place, stack);
  for (std::size_t index = 0; index < stack.children.size(); ++index) {
    const std::string inner = (place.empty() ? "" : place + ".") + std::to_string(index);
    auto& child = stack.children[index];
    if (auto* dense = std::get_if<Dense>(&child)) {
      on_dense(inner, *dense);
    } else {
      walk_layers(std::get<Stack>(child), on_dense, on_stack, inner, depth + 1);
    }
  }
}

inline constexpr auto kSkipLayer = [](const std::string& /*place*/, const auto& /*layer*/) {};

inline std::string weight_name(const std::string& place) { return place + ".weight"; }
inline std::string bias_name(const std::string& place) { return place + ".bias"; }

/// Throws unless `given` has exactly the names and shapes of `wanted`.
void require_matching(const char* operation, const Weights& given, const Weights& wanted);

}  // namespace tenure::detail
