#pragma once

#include <cuda_runtime_api.h>

#include "backend.hpp"

namespace tenure::detail {

std::unique_ptr<BackendStream> make_cuda_stream(Device device);
ForeignStream borrow_cuda_stream(Device device, cudaStream_t stream);

/// Queues a fill of device or pinned memory with copies of `element`, on the current device.
void fill_on_cuda(std::span<std::byte> to, std::span<const std::byte> element, cudaStream_t stream);

}  // namespace tenure::detail
