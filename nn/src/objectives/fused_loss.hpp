#pragma once

namespace tenure::detail {

/// An objective as the fused kernels take it.
struct FusedLoss {
  /// The index in `Objective`.
  int kind = 0;
  /// One over the number of terms in the mean.
  float scale = 1;
  /// The third argument of a formula.
  float parameter = 0;
  /// Label smoothing makes each target `kept * target + spread`.
  float kept = 1;
  float spread = 0;
};

}  // namespace tenure::detail
