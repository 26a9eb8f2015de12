#pragma once

#include <cstdint>
#include <optional>

#include "job.hpp"
#include "runtime/staging.hpp"

namespace tenure::detail {

/// Nullopt unless the model is a few dense layers in a row.
[[nodiscard]] std::optional<FusedJob> small_chain_of(const DeviceModel& device_model);

[[nodiscard]] bool small_can_take(const DeviceModel& device_model, std::int64_t rows);

/// A step on the small path. Its launches are so few that a graph would gain nothing.
class SmallPlan final : public Plan {
 public:
  SmallPlan(DeviceModel& device_model, const PlanKey& key, std::shared_ptr<PlanFamily> family);

  void run(const BatchRows& rows) override;

 private:
  void add_kernel();
  void run_on(const BatchRows& rows);

  FusedJob job_;
  Program program_;
  /// Only for inputs that must be converted to float32.
  StagedBatch staged_;
};

}  // namespace tenure::detail
