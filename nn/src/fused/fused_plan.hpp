#pragma once

#include <cstdint>
#include <optional>

#include <tenure/nn/session.hpp>

#include "narrow.hpp"
#include "runtime/device_model.hpp"

namespace tenure::detail {

/// A path other than the general one, with what its kernels need to know of the model.
struct FusedChoice {
  Path path;
  FusedJob job;
  NarrowLayout layout{};
};

/// The path for a step, or inference, on so many rows. Returns nullopt if only the general path
/// fits.
[[nodiscard]] std::optional<FusedChoice> choose_fused(const DeviceModel& device_model,
                                                      std::int64_t rows, bool trains);

/// The launches of a fused path. They are so few that a graph would gain nothing.
class FusedPlan {
 public:
  /// `counts` is `Shard::counts`.
  FusedPlan(DeviceModel& device_model, const FusedChoice& choice, bool trains, bool counts);
  FusedPlan(const FusedPlan&) = delete;
  FusedPlan& operator=(const FusedPlan&) = delete;
  ~FusedPlan() = default;

  /// The caller holds the leases of the batch and the outputs.
  void run(const BatchSource& source, const StridedRows& outputs = {});

 private:
  void add_step(DeviceModel& device_model, const FusedChoice& choice);

  FusedJob job_;
  Program program_;
};

}  // namespace tenure::detail
