#pragma once

#include "encodings/encoding.hpp"

namespace tenure::detail {

TENURE_ENCODER_KERNELS(OneBlobEncoder);

template <>
struct LayerDefinition<OneBlob> : FixedEncoding<OneBlob> {
  static constexpr std::string_view kName = "OneBlob";

  static Fields fields(OneBlob& layer) {
    return {{"inputs", &layer.inputs}, {"bins", &layer.bins}};
  }
  static InputWidth input_width(const OneBlob& layer) { return {layer.inputs}; }
  static void check(const OneBlob& layer, const LayerCheck& check) {
    check.require_within("bins", layer.bins, 2, OneBlob::kMaxBins);
  }
  static OneBlobEncoder encoder(const OneBlob& layer) {
    return {one_by_one(layer.inputs, layer.bins)};
  }
  static std::string expression(const OneBlob& layer) {
    return "OneBlobEncoder{" + literal(encoder(layer).shape) + '}';
  }
};

}  // namespace tenure::detail
