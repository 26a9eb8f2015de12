#pragma once

#include "pool_state.hpp"

namespace tenure::detail {

/// A pool that finds misuse, and caches nothing. Each block is an allocation of its own between two
/// fences of a known pattern. A dropped one is filled with the pattern, and watched for a while.
std::shared_ptr<PoolState> make_debug_pool(const char* operation, Device device, MemoryKind kind,
                                           const PoolOptions& options);

}  // namespace tenure::detail
