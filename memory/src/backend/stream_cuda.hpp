#pragma once

#include <cuda_runtime_api.h>

#include "backend.hpp"

namespace tenure::detail {

std::unique_ptr<BackendStream> make_cuda_stream(Device device, int priority);
ForeignStream identify_cuda_stream(Device device, cudaStream_t stream);
std::unique_ptr<BackendStream> borrow_cuda_stream(const ForeignStream& stream);

// These two queue a fill with copies of `element`. They need the GPU's context to be current.
/// False, with nothing queued, unless the element repeats a word of at most four bytes.
bool try_memset(std::span<std::byte> to, std::span<const std::byte> element, cudaStream_t stream);
/// For any element, in device memory.
void fill_by_doubling(std::span<std::byte> to, std::span<const std::byte> element,
                      cudaStream_t stream);

}  // namespace tenure::detail
