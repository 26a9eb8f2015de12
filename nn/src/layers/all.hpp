// Every kind of layer.
#pragma once

#include <variant>

#include "batch_norm.hpp"
#include "columns.hpp"
#include "custom_layer.hpp"
#include "dense.hpp"
#include "dropout.hpp"
#include "embedding.hpp"
#include "frequency.hpp"
#include "hash_grid.hpp"
#include "identity.hpp"
#include "layer_norm.hpp"
#include "one_blob.hpp"
#include "parallel.hpp"
#include "scaling.hpp"
#include "spherical_harmonics.hpp"
#include "stack.hpp"
#include "triangle_wave.hpp"
#include "view.hpp"

namespace tenure::detail {

/// Returns `action(definition, own)`, where `own` is the layer as its own type.
template <class AnyLayer, class Action>
decltype(auto) with_layer_definition(AnyLayer& layer, const Action& action) {
  return std::visit(
      [&]<class Own>(Own& own) {
        using Kind = std::remove_const_t<Own>;
        static_assert(DefinedLayer<Kind>);
        return action(LayerDefinition<Kind>{}, own);
      },
      layer);
}

}  // namespace tenure::detail
