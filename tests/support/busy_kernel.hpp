#pragma once

struct CUstream_st;

namespace tenure::testing {

/// Queues one warp that runs until the flag, which is in pinned memory, is set, or for some
/// seconds.
void spin_until_set(const int* flag, CUstream_st* stream);

}  // namespace tenure::testing
