#pragma once

#include <tenure/memory.hpp>

namespace tenure::testing {

/// Queues `out[i] = in[i] + 1` as a user's own, slow kernel. True if CUDA has no last error.
bool slowly_add_one(const PoolPtr<int>& in, PoolPtr<int>& out, const Stream& stream);

/// Queues a kernel that writes to the address, which the driver cannot check first.
void write_to(int* address, const Stream& stream);

}  // namespace tenure::testing
