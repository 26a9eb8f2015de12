#pragma once

#include <span>

#include "runtime/program.hpp"
#include "thin.hpp"

namespace tenure::detail {

/// The larger, if that leaves no multiprocessor idle when the result is computed `parts` times.
[[nodiscard]] ThinTile tile_for(const ExecutionContext& context, Grid result,
                                std::int64_t parts = 1);

/// Adds the launches for a layer's gradients. Small ones wait for `Program::join`.
void add_thin_gradient(Program& program, const ThinGradient& gradient, StreamId stream_id);

/// Adds those that have waited, in as few launches as can be.
void add_waiting_gradients(Program& program, std::span<const ThinGradient> gradients);

}  // namespace tenure::detail
