#pragma once

#include "backend.hpp"

namespace tenure::detail {

/// Null if the GPU or its driver has no virtual memory management, or no addresses left.
std::unique_ptr<ShareableRange> reserve_cuda_addresses(Device device, std::size_t bytes,
                                                       std::span<const int> peers);

}  // namespace tenure::detail
