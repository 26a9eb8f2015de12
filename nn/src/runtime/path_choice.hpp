#pragma once

#include <cstdint>

#include <tenure/nn/session.hpp>

#include "device_model.hpp"

namespace tenure::detail {

/// The path for a step or, unless `is_step`, for any other work on so many rows.
[[nodiscard]] Path choose_path(const DeviceModel& device_model, std::int64_t rows, bool is_step,
                               bool has_weights = false);

}  // namespace tenure::detail
