#pragma once

#include <optional>

#include <tenure/loss/workspace.hpp>

#include "fused/job.hpp"
#include "optimizers/updater.hpp"

namespace tenure::detail {

/// What a session keeps for every batch shape alike.
struct DeviceModel {
  DeviceModel(const Model& given, const MemoryPool& pool, const Stream& stream,
              const SessionOptions& settings);

  /// With the weights as they were last uploaded.
  Model model;
  std::int64_t inputs;
  std::int64_t outputs;
  SessionOptions options;
  Objective objective;
  ExecutionContext context;
  /// Empty unless the fused paths may be taken.
  FusedGpu gpu;
  DeviceWeights weights;
  std::optional<Updater> updater;
  LossWorkspace workspace;
};

}  // namespace tenure::detail
