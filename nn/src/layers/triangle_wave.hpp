#pragma once

#include "encodings/encoding.hpp"

namespace tenure::detail {

TENURE_ENCODER_KERNELS(TriangleWaveEncoder);

template <>
struct LayerDefinition<TriangleWave> : FixedEncoding<TriangleWave> {
  static constexpr std::string_view kName = "TriangleWave";

  static Fields fields(TriangleWave& layer) {
    return {{"inputs", &layer.inputs}, {"frequencies", &layer.frequencies}};
  }
  static InputWidth input_width(const TriangleWave& layer) { return {layer.inputs}; }
  static void check(const TriangleWave& layer, const LayerCheck& check) {
    check.require_within("frequencies", layer.frequencies, 1, Frequency::kMaxFrequencies);
  }
  static TriangleWaveEncoder encoder(const TriangleWave& layer) {
    return {one_by_one(layer.inputs, layer.frequencies)};
  }
  static std::string expression(const TriangleWave& layer) {
    return "TriangleWaveEncoder{" + literal(encoder(layer).shape) + '}';
  }
};

}  // namespace tenure::detail
