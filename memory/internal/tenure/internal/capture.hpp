// For a module that records its own work into graphs.
#pragma once

#include <tenure/internal/api.hpp>
#include <tenure/memory/stream.hpp>

namespace tenure::detail {

/// Whether the stream's back end has graphs.
[[nodiscard]] TENURE_INTERNAL_API bool can_capture(const Stream& stream);

/// Makes `later` wait for `earlier` by an event that tracking does not see. In a capture, CUDA
/// turns that into an edge of the graph.
TENURE_INTERNAL_API void wait_untracked(const Stream& later, const Stream& earlier);

}  // namespace tenure::detail
