#pragma once

#include "encodings/encoding.hpp"

namespace tenure::detail {

TENURE_ENCODER_KERNELS(FrequencyEncoder);

template <>
struct LayerDefinition<Frequency> : FixedEncoding<Frequency> {
  static constexpr std::string_view kName = "Frequency";

  static Fields fields(Frequency& layer) {
    return {{"inputs", &layer.inputs}, {"frequencies", &layer.frequencies}};
  }
  static InputWidth input_width(const Frequency& layer) { return {layer.inputs}; }
  static void check(const Frequency& layer, const LayerCheck& check) {
    check.require_within("frequencies", layer.frequencies, 1, Frequency::kMaxFrequencies);
  }
  static FrequencyEncoder encoder(const Frequency& layer) {
    return {one_by_one(layer.inputs, 2 * layer.frequencies)};
  }
  static std::string expression(const Frequency& layer) {
    return "FrequencyEncoder{" + literal(encoder(layer).shape) + '}';
  }
};

}  // namespace tenure::detail
