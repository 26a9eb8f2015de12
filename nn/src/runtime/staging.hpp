// Takes a batch from the caller's memory, in which its place changes from run to run.
#pragma once

#include <optional>

#include <tenure/internal/operands.hpp>

#include "data/batch_kernels.hpp"
#include "plan.hpp"

namespace tenure::detail {

/// Holds the leases of a batch's inputs and targets, while kernels that read them are queued.
class LeasedBatch {
 public:
  LeasedBatch(DeviceModel& device_model, const BatchRows& rows);

  BatchSource source;

 private:
  TensorLeases leases_;
  std::optional<Guard<BadIndex>> bad_label_;
};

/// A batch's copy, in a program's memory.
struct StagedBatch {
  /// With room for so many targets and, if the key says so, their weights.
  void allocate_targets(Program& program, const DeviceModel& device_model, const PlanKey& key,
                        std::int64_t rows, bool keeps_labels);
  /// Queues the copy. If it `trains`, an input that is not finite makes the step be skipped.
  void take(const BatchRows& rows, const Program& program, DeviceModel& device_model,
            bool trains) const;

  Matrix inputs;
  StagedTargets targets;
  std::optional<TensorIn> target_view;
};

}  // namespace tenure::detail
