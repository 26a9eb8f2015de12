#include "kernels.hpp"

#include <algorithm>

#include "compiler/nvrtc.hpp"
#include "layers/definition.hpp"
#include "runtime/device_model.hpp"

namespace tenure::detail {

std::optional<std::string> obstacle_in(const Model& model) {
  using Limits = NarrowKernels;
  int layers = 0;
  std::int64_t weights = 0;
  std::int64_t parameters = 0;
  for (const PlacedLayer& placed : model.layers()) {
    const Layer& layer = *placed.layer;
    if (const auto what = unfusable_kind(layer)) return text("layer ", placed.place, " is ", *what);
    if (std::holds_alternative<Stack>(layer) || std::holds_alternative<Identity>(layer)) continue;
    const bool is_multiplied =
        trainable_count(layer) > 0 && !std::holds_alternative<HashGrid>(layer);
    const std::int64_t most = is_multiplied ? Limits::kMaxWidth : Limits::kMaxInputs;
    if (placed.outputs > most)
      return text("layer ", placed.place, " is ", placed.outputs, " wide, which is over ", most);
    ++layers;
    parameters += trainable_count(layer);
    if (std::holds_alternative<Dense>(layer)) weights += placed.inputs * placed.outputs;
  }
  if (model.inputs() > Limits::kMaxInputs)
    return text("the model has ", model.inputs(), " inputs, which is over ", Limits::kMaxInputs);
  if (layers > Limits::kMaxLayers)
    return text("the model has ", layers, " layers, which is over ", Limits::kMaxLayers);
  if (weights > Limits::kMaxWeights)
    return text("the model has ", weights, " weights, which is over ", Limits::kMaxWeights);
  if (parameters > Limits::kMaxParameters)
    return text("the model has ", parameters, " parameters, which is over ",
                Limits::kMaxParameters);
  if (weights == 0) return "the model has no Dense layer";
  return std::nullopt;
}

namespace {

std::optional<std::string> obstacle_for(const DeviceModel& device_model) {
  const FusedGpu& gpu = device_model.gpu;
  if (!device_model.options.use_fused_paths) return "use_fused_paths is false";
  if (gpu.multiprocessors == 0) return "the device is the CPU";
  if (gpu.capability < 80) return text("the GPU is sm_", gpu.capability, ", which is before sm_80");
  // What the user can change at once comes last, so that changing it is sure to help.
  if (auto obstacle = obstacle_in(device_model.model)) return obstacle;
  if (device_model.context.precision != Precision::bf16)
    return text("precision is ", name_of(device_model.context.precision));
  if constexpr (kHasCuda) return why_no_compiler(gpu.capability);
  return std::nullopt;
}

}  // namespace

const NarrowKernels::Verdict& NarrowKernels::verdict() const {
  if (verdict_) return *verdict_;
  if (auto obstacle = obstacle_for(device_model_)) return verdict_.emplace(Verdict{obstacle});
  // If this variant fits, all do.
  const auto largest =
      write_narrow_kernel(device_model_, {.job = NarrowJob::backward,
                                          .trains = device_model_.updater.has_value(),
                                          .reaches_inputs = true});
  if (!largest) return verdict_.emplace(Verdict{"the model does not fit the GPU's shared memory"});
  const auto gemms = std::ranges::count_if(largest->layout.denses, [](const DensePlaces& dense) {
    return dense.stored_columns != kNowhere;
  });
  return verdict_.emplace(Verdict{.gemms_left = static_cast<int>(gemms)});
}

const NarrowKernel& NarrowKernels::find_or_compile(const NarrowVariant& variant) {
  if (const auto known = kernels_.find(variant); known != kernels_.end()) return known->second;
  NarrowKernel kernel{write_narrow_kernel(device_model_, variant).value()};
  if constexpr (kHasCuda) {
    kernel.compiled =
        load_kernel({kernel.source.text, device_model_.gpu.capability}, kNarrowKernelName,
                    device_model_.context.stream.device(), kernel.source.layout.shared_bytes);
  }
  return kernels_.emplace(variant, std::move(kernel)).first->second;
}

}  // namespace tenure::detail
