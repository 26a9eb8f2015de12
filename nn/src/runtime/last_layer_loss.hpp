// A step whose logits would be large leaves its last layer to `linear_cross_entropy`.
#pragma once

#include "layers/recorder.hpp"
#include "plan.hpp"

namespace tenure::detail {

[[nodiscard]] bool fuses_last_layer(const DeviceModel& device_model, const PlanKey& key);

/// Adds the last layer, the loss and their backward passes. Returns the gradient of `hidden`, if a
/// trained parameter lies before that.
Matrix add_last_layer_loss(Program& program, DeviceModel& device_model, const Value& hidden,
                           const TensorIn& labels, const TensorOut& loss);

}  // namespace tenure::detail
