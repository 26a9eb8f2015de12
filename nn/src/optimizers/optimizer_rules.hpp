// What each optimizer needs on the device.
#pragma once

#include <string_view>
#include <vector>

#include <tenure/nn/optimizers.hpp>

#include "update_kernels.hpp"

namespace tenure::detail {

inline constexpr std::size_t kMaxMoments = 2;

/// Throws if a setting is out of range.
void validate(const Optimizer& optimizer);

[[nodiscard]] double learning_rate_of(const Optimizer& optimizer);
[[nodiscard]] Rule rule_of(const Optimizer& optimizer);
[[nodiscard]] StepHyperparameters hyperparameters_of(const Optimizer& optimizer);
/// The arrays that it keeps beside each parameter, as PyTorch names them.
[[nodiscard]] std::vector<std::string_view> moment_names(const Optimizer& optimizer);

}  // namespace tenure::detail
