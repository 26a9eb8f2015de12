#pragma once

#include "definition.hpp"

namespace tenure::detail {

template <>
struct LayerDefinition<Identity> : LeafLayer, LinearLayer<Identity> {
  static constexpr std::string_view kName = "Identity";

  static Identity blank() { return {}; }
  static Fields fields(Identity& /*layer*/) { return {}; }
  static InputWidth input_width(const Identity& /*layer*/) { return {}; }
  static BatchShape output_shape(const Identity& /*layer*/, const LayerCheck& check) {
    return check.inputs;
  }
  static DType input_type(const Identity& /*layer*/, DTypes types) { return types.outputs; }
  static Trace record(const Identity& /*layer*/, Recorder& /*recorder*/, const Call& call) {
    return pass_through(call);
  }
  static TileTrace fuse(const Identity& /*layer*/, KernelWriter& /*writer*/, const TileCall& call) {
    return pass_through(call);
  }
};

}  // namespace tenure::detail
