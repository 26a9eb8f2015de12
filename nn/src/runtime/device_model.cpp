#include "device_model.hpp"

#include "ranks/agreement.hpp"

namespace tenure::detail {
namespace {

std::optional<Stream> side_stream(Device device, const SessionOptions& options) {
  if (!options.optimizer || !device.is_cuda()) return std::nullopt;
  return Stream(device);
}

}  // namespace

DeviceModel::DeviceModel(const Model& given, const MemoryPool& pool, const Stream& stream,
                         const SessionOptions& settings)
    : model(given),
      inputs(model.inputs()),
      outputs(model.outputs()),
      options(settings),
      objective(options.objective.value_or(CrossEntropy{})),
      context{pool,
              stream,
              side_stream(stream.device(), options),
              options.precision,
              options.use_graphs,
              options.communicator.get()},
      weights(model, options, context),
      workspace(pool, stream) {
  if (options.optimizer) updater.emplace(options, weights, context);
  if (options.optimizer && options.communicator) require_ranks_agree(*this);
  if constexpr (kHasCuda) {
    if (options.use_fused_paths && stream.device().is_cuda()) gpu = fused_gpu(stream.device());
  }
}

}  // namespace tenure::detail
