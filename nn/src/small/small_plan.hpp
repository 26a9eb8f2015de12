#pragma once

#include <cstdint>
#include <optional>

#include "job.hpp"
#include "runtime/staging.hpp"

namespace tenure::detail {

/// A step on so many rows, if the small kernel can take it and is likely to beat separate launches.
[[nodiscard]] std::optional<FusedJob> small_job(const DeviceModel& device_model, std::int64_t rows);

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
