#pragma once

#include "encodings/encoding.hpp"

namespace tenure::detail {

TENURE_ENCODER_KERNELS(HarmonicsEncoder);

template <>
struct LayerDefinition<SphericalHarmonics> : FixedEncoding<SphericalHarmonics> {
  static constexpr std::string_view kName = "SphericalHarmonics";

  static Fields fields(SphericalHarmonics& layer) { return {{"degree", &layer.degree}}; }
  static InputWidth input_width(const SphericalHarmonics& /*layer*/) { return {3}; }
  static void check(const SphericalHarmonics& layer, const LayerCheck& check) {
    check.require_within("degrees", layer.degree, 1, SphericalHarmonics::kMaxDegree);
  }
  static HarmonicsEncoder encoder(const SphericalHarmonics& layer) {
    const auto degree = static_cast<int>(layer.degree);
    return {{3, 1, degree * degree, true}, degree};
  }
  static std::string expression(const SphericalHarmonics& layer) {
    return text("HarmonicsEncoder{", literal(encoder(layer).shape), ", ", layer.degree, '}');
  }
};

}  // namespace tenure::detail
