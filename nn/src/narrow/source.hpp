// The narrow path: one kernel, written and compiled for the model, takes a batch through all its
// layers. A warp keeps 16 rows in its registers from the inputs to the loss and back, since one
// product's result has the layout of the next one's operand.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

#include "layout.hpp"
#include "runtime/weights_layout.hpp"

namespace tenure::detail {

struct DeviceModel;

/// The function in each source.
inline constexpr const char* kNarrowKernelName = "narrow";

enum class NarrowJob : std::uint8_t {
  /// Writes the outputs.
  forward,
  /// Goes forward, takes the loss, and goes backward.
  step,
  /// Goes forward again, which is faster than reading activations back, and then backward from the
  /// outputs' gradient.
  backward,
};

struct NarrowVariant {
  NarrowJob job;
  DType input_type = DType::float32;
  /// With dropout and, in a backward pass, the parameters' gradients.
  bool trains = false;
  /// For a forward pass. The copy has the `narrow_input_type`.
  bool copies_inputs = false;
  bool reaches_inputs = false;
  bool has_labels = false;
  bool has_weights = false;

  friend auto operator<=>(const NarrowVariant&, const NarrowVariant&) = default;
};

struct NarrowSource {
  std::string text;
  KernelNeeds needs;
  NarrowLayout layout;
  bool has_dropout = false;
};

/// The type in which the model's first layer takes its inputs.
[[nodiscard]] DType narrow_input_type(const Model& model);

/// For a model whose layers can all be fused. Returns nullopt if it does not fit shared memory.
[[nodiscard]] std::optional<NarrowSource> write_narrow_kernel(const DeviceModel& device_model,
                                                              const NarrowVariant& variant);

}  // namespace tenure::detail
