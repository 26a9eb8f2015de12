// What each kind of layer must define. A layer's file specialises `LayerDefinition`, and all.hpp
// includes it. dropout.hpp is a short example.
#pragma once

#include <concepts>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common_kernels.hpp"
#include "model/shape_inference.hpp"
#include "narrow/writer.hpp"
#include "recorder.hpp"
#include "second_order/dual_recorder.hpp"

namespace tenure::detail {

template <class Kind>
struct LayerDefinition;

template <class Kind, class Definition = LayerDefinition<Kind>>
concept DefinedLayer =
    requires(Kind& layer, const Kind& fixed, const LayerCheck& check, DTypes types,
             Recorder& recorder, const Call& call, const DualCall& dual_call) {
      // The name in messages and files.
      { Definition::kName } -> std::convertible_to<std::string_view>;
      // A layer for a reader to fill in.
      { Definition::blank() } -> std::same_as<Kind>;
      // The settings and the parameters.
      { Definition::fields(layer) } -> std::same_as<Fields>;
      { Definition::inner_layers(layer) } -> std::same_as<std::span<Layer>>;
      { Definition::input_width(fixed) } -> std::same_as<InputWidth>;
      // This throws unless the layer is sound, and takes `check.inputs`.
      { Definition::output_shape(fixed, check) } -> std::same_as<BatchShape>;
      // The type in which it prefers its inputs.
      { Definition::input_type(fixed, types) } -> std::same_as<DType>;
      // This adds the forward launches, and returns a function that adds the backward ones.
      { Definition::record(fixed, recorder, call) } -> std::same_as<Trace>;
      // The same on dual numbers, for second derivatives.
      { Definition::record_dual(fixed, recorder, dual_call) } -> std::same_as<DualTrace>;
    };

/// A layer that the narrow path can take has this too. It writes the layer's part of the kernel.
template <class Kind>
concept FusedLayer = requires(const Kind& layer, KernelWriter& writer, const TileCall& call) {
  { LayerDefinition<Kind>::fuse(layer, writer, call) } -> std::same_as<TileTrace>;
};

/// A base for the definition of a layer that has none inside it.
struct LeafLayer {
  static std::span<Layer> inner_layers(auto& /*layer*/) { return {}; }
};

/// A base that gives `record_dual` to a linear layer with no parameters, which treats values and
/// tangents alike.
template <class Kind>
struct LinearLayer {
  static DualTrace record_dual(const Kind& layer, Recorder& recorder, const DualCall& call) {
    const DualMatrix& inputs = call.inputs.matrix;
    const Trace value = LayerDefinition<Kind>::record(layer, recorder, call.on(inputs.value));
    const Trace tangent = LayerDefinition<Kind>::record(layer, recorder, call.on(inputs.tangent));
    return {{{value.outputs.matrix, tangent.outputs.matrix}, call.inputs.follows_trained},
            [value, tangent](const BackwardPass& pass, const DualMatrix& gradient) {
              return DualMatrix{value.backward(pass, gradient.value),
                                tangent.backward(pass, gradient.tangent)};
            }};
  }
};

// The same for a layer of any kind.
[[nodiscard]] InputWidth input_width_of(const Layer& layer);
BatchShape output_shape_of(const Layer& layer, const LayerCheck& check);
[[nodiscard]] DType input_type_of(const Layer& layer, DTypes types);
Trace record_layer(const Layer& layer, Recorder& recorder, const Call& call);
DualTrace record_dual_layer(const Layer& layer, Recorder& recorder, const DualCall& call);
/// Such as "a BatchNorm", or nullopt if `fuse_layer` can take it, whatever is inside it.
[[nodiscard]] std::optional<std::string> unfusable_kind(const Layer& layer);
TileTrace fuse_layer(const Layer& layer, KernelWriter& writer, const TileCall& call);

}  // namespace tenure::detail
