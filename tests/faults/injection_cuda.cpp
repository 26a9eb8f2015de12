// Stands in front of CUDA's allocating calls, through the linker's --wrap.
#include <cstddef>

#include <cuda_runtime_api.h>

#include "injection.hpp"

namespace {

using namespace tenure::testing;

template <class... Arguments>
cudaError_t acquire(cudaError_t (*real)(Arguments...), Arguments... arguments) {
  if (next_allocation_fails()) return cudaErrorMemoryAllocation;
  count_allocations(1);
  return real(arguments...);
}

template <class Handle>
cudaError_t release(cudaError_t (*real)(Handle), Handle handle) {
  count_allocations(-1);
  return real(handle);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,misc-use-internal-linkage,readability-identifier-naming)
extern "C" {

decltype(cudaMalloc) __real_cudaMalloc;
decltype(cudaHostAlloc) __real_cudaHostAlloc, __real_cudaMallocManaged;
decltype(cudaHostRegister) __real_cudaHostRegister;
decltype(cudaEventCreateWithFlags) __real_cudaEventCreateWithFlags;
decltype(cudaStreamCreateWithPriority) __real_cudaStreamCreateWithPriority;
decltype(cudaFree) __real_cudaFree, __real_cudaFreeHost, __real_cudaHostUnregister;
decltype(cudaEventDestroy) __real_cudaEventDestroy;
decltype(cudaStreamDestroy) __real_cudaStreamDestroy;

cudaError_t __wrap_cudaMalloc(void** data, std::size_t bytes) {
  return card_refuses(bytes) ? cudaErrorMemoryAllocation : acquire(__real_cudaMalloc, data, bytes);
}
cudaError_t __wrap_cudaMallocManaged(void** data, std::size_t bytes, unsigned flags) {
  return acquire(__real_cudaMallocManaged, data, bytes, flags);
}
cudaError_t __wrap_cudaHostRegister(void* data, std::size_t bytes, unsigned flags) {
  return acquire(__real_cudaHostRegister, data, bytes, flags);
}
cudaError_t __wrap_cudaHostUnregister(void* data) {
  return release(__real_cudaHostUnregister, data);
}
cudaError_t __wrap_cudaHostAlloc(void** data, std::size_t bytes, unsigned flags) {
  return acquire(__real_cudaHostAlloc, data, bytes, flags);
}
cudaError_t __wrap_cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return acquire(__real_cudaEventCreateWithFlags, event, flags);
}
cudaError_t __wrap_cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags,
                                                int priority) {
  return acquire(__real_cudaStreamCreateWithPriority, stream, flags, priority);
}
cudaError_t __wrap_cudaFree(void* data) { return release(__real_cudaFree, data); }
cudaError_t __wrap_cudaFreeHost(void* data) { return release(__real_cudaFreeHost, data); }
cudaError_t __wrap_cudaEventDestroy(cudaEvent_t event) {
  return release(__real_cudaEventDestroy, event);
}
cudaError_t __wrap_cudaStreamDestroy(cudaStream_t stream) {
  return release(__real_cudaStreamDestroy, stream);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,misc-use-internal-linkage,readability-identifier-naming)
