// Second derivatives are the ordinary passes on dual numbers. The inputs get a tangent u, and the
// outputs' gradient v gets none. The tangents of the gradients are then those of u . g, where g is
// the inputs' gradient for v. Layers act as in evaluation, and always add to their gradients.
#pragma once

#include <string>

#include "encodings/cells.hpp"
#include "layers/recorder.hpp"

namespace tenure::detail {

/// Both parts are float32, but for a dense layer's own.
using DualValue = LayerValue<DualMatrix>;
using DualTrace = TraceOf<DualMatrix>;

struct DualCall {
  std::string place;
  DualValue inputs;

  /// For a layer's ordinary `record`, on one of the two parts.
  [[nodiscard]] Call on(const Matrix& part) const {
    return {place, {part, inputs.follows_trained}};
  }
};

DualMatrix allocate_dual(Program& program, Grid grid, DType type = DType::float32);
Matrix add_zeros(Program& program, Grid grid);

/// `activation(frequency * ((x - center) / sqrt(variance + epsilon) * scale + bias))` for each
/// feature. Any of the vectors may be absent.
struct DualAffine {
  Activation activation = Activation::linear;
  float frequency = 1;
  const float* centers = nullptr;
  const float* variances = nullptr;
  float epsilon = 0;
  DeviceParameter scale;
  DeviceParameter bias;
  /// The type of the inputs' gradient.
  DType gradient_type = DType::float32;
};
DualTrace record_affine(Program& program, const DualAffine& affine, const DualValue& inputs);

/// Takes each row's mean away, and divides it by its deviation.
DualTrace record_standardising(Program& program, float epsilon, const DualValue& inputs);

}  // namespace tenure::detail
