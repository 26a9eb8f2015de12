// From sm_90, a kernel may be launched while the one before it ends, which saves about 2 µs.
#pragma once

#include <tenure/internal/api.hpp>
#include <tenure/memory/stream.hpp>

namespace tenure::detail {

/// The architecture that the library's code for this GPU may count on, such as 80.
[[nodiscard]] TENURE_INTERNAL_API int code_version(Device gpu);

/// Not in a capture, whose graph would get edges that older calls of CUDA's refuse to list.
[[nodiscard]] inline bool may_launch_early(const Stream& stream) {
  return code_version(stream.device()) >= 90 && !stream.capturing();
}

}  // namespace tenure::detail
