#pragma once

#include "runtime/device_model.hpp"

namespace tenure::detail {

/// Ranks exchange gradients alone, so those that start apart would stay apart, unnoticed. This
/// blocks, and throws on every rank unless all have the same model, and the same options
/// as far as those change the numbers.
void require_ranks_agree(const DeviceModel& device_model);

}  // namespace tenure::detail
