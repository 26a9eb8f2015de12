// What a session asks of an optimizer of any kind.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <tenure/nn/optimizers.hpp>

#include "model/settings.hpp"
#include "runtime/device_weights.hpp"
#include "update_kernels.hpp"

namespace tenure::detail {

/// The parameters that one optimizer trains.
struct UpdateOperands {
  Program& program;
  const WeightsLayout& layout;
  Segment segment;
  /// The numbers in tables, with which it ends.
  std::int64_t table_size;
  const StepState* state;
  ParameterSlice slice;
  /// The segment's part of each array of the optimizer's state.
  std::vector<float*> states;
  /// As in `UpdateKernel`, for an optimizer that has a `packed_rule`.
  TableSums sums{};
};

/// Throws if a setting is out of range.
Description describe(const Optimizer& optimizer);
[[nodiscard]] double learning_rate_of(const Optimizer& optimizer);
[[nodiscard]] StepHyperparameters hyperparameters_of(const Optimizer& optimizer);
/// The arrays that it keeps beside each parameter, as PyTorch names them.
[[nodiscard]] std::vector<std::string> state_names(const Optimizer& optimizer);
/// Returns nullopt if the fused kernels cannot apply it.
[[nodiscard]] std::optional<PackedRule> packed_rule(const Optimizer& optimizer);
void add_update(const Optimizer& optimizer, const UpdateOperands& operands);

}  // namespace tenure::detail
