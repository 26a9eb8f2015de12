// One state for each foreign stream, however often it is borrowed, so that pools can reuse its
// blocks in its order. Streams are told apart by CUDA's ids, because handles are recycled.
#pragma once

#include "stream_state.hpp"

namespace tenure::detail {

StreamPtr borrow_stream(const ForeignStream& stream);

/// The stream that the handle cudaStreamPerThread names on the calling thread.
const StreamPtr& this_threads_stream(Device device, CUstream_st* native);

}  // namespace tenure::detail
