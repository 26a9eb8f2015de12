// Stands in front of the driver's functions, which the library looks up through the runtime.
#include "injection_driver.hpp"

#include <string_view>
#include <utility>

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "injection.hpp"

namespace tenure::testing {
namespace {

/// The function that `kStandIn` stands in front of.
template <auto kStandIn>
void* real_function = nullptr;

template <auto kStandIn>
auto real() {
  return reinterpret_cast<decltype(kStandIn)>(real_function<kStandIn>);
}

int real_gpus() {
  int count = 0;
  cudaGetDeviceCount(&count);
  return count;
}

CUresult reserve_addresses(CUdeviceptr* start, std::size_t bytes, std::size_t alignment,
                           CUdeviceptr at, unsigned long long flags) {
  count_allocations(1);
  return real<reserve_addresses>()(start, bytes, alignment, at, flags);
}
CUresult free_addresses(CUdeviceptr start, std::size_t bytes) {
  count_allocations(-1);
  return real<free_addresses>()(start, bytes);
}

CUresult create_memory(CUmemGenericAllocationHandle* memory, std::size_t bytes,
                       const CUmemAllocationProp* properties, unsigned long long flags) {
  if (next_allocation_fails() || card_refuses(bytes)) return CUDA_ERROR_OUT_OF_MEMORY;
  latest_mapping().is_for_rdma = properties->allocFlags.gpuDirectRDMACapable != 0;
  CUmemAllocationProp possible = *properties;
  if (assumed_rdma()) possible.allocFlags.gpuDirectRDMACapable = 0;
  count_allocations(1);
  return real<create_memory>()(memory, bytes, &possible, flags);
}
CUresult retain_memory(CUmemGenericAllocationHandle* memory, void* address) {
  if (next_allocation_fails()) return CUDA_ERROR_OUT_OF_MEMORY;
  count_allocations(1);
  return real<retain_memory>()(memory, address);
}
CUresult import_handle(CUmemGenericAllocationHandle* memory, void* descriptor,
                       CUmemAllocationHandleType type) {
  if (next_allocation_fails()) return CUDA_ERROR_OUT_OF_MEMORY;
  count_allocations(1);
  return real<import_handle>()(memory, descriptor, type);
}
CUresult release_memory(CUmemGenericAllocationHandle memory) {
  count_allocations(-1);
  return real<release_memory>()(memory);
}

CUresult map_memory(CUdeviceptr start, std::size_t bytes, std::size_t offset,
                    CUmemGenericAllocationHandle memory, unsigned long long flags) {
  if (next_allocation_fails()) return CUDA_ERROR_OUT_OF_MEMORY;
  count_mapping(static_cast<long>(bytes));
  return real<map_memory>()(start, bytes, offset, memory, flags);
}
CUresult unmap_memory(CUdeviceptr start, std::size_t bytes) {
  count_mapping(-static_cast<long>(bytes));
  return real<unmap_memory>()(start, bytes);
}
CUresult set_access(CUdeviceptr start, std::size_t bytes, const CUmemAccessDesc* access,
                    std::size_t count) {
  if (next_allocation_fails()) return CUDA_ERROR_OUT_OF_MEMORY;
  latest_mapping().gpus.reset();
  for (std::size_t index = 0; index < count; ++index)
    latest_mapping().gpus.set(access[index].location.id);
  // The pretended GPU comes last.
  return real<set_access>()(start, bytes, access,
                            count - (latest_mapping().gpus[kReachingGpu] ? 1 : 0));
}

CUresult count_gpus(int* count) {
  *count = kDistantGpu + 1;
  return CUDA_SUCCESS;
}
CUresult can_reach(int* answer, CUdevice from, CUdevice to) {
  *answer = from == kReachingGpu ? 1 : 0;
  return from < real_gpus() ? real<can_reach>()(answer, from, to) : CUDA_SUCCESS;
}
CUresult get_attribute(int* value, CUdevice_attribute which, CUdevice gpu) {
  const CUresult status = real<get_attribute>()(value, which, gpu);
  if (which == CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED)
    *value = assumed_rdma().value_or(*value != 0) ? 1 : 0;
  return status;
}

void stand_in_for(std::string_view name, void*& function) {
  const auto replace = [&]<auto kStandIn>(std::string_view own) {
    if (name == own)
      real_function<kStandIn> = std::exchange(function, reinterpret_cast<void*>(kStandIn));
  };
  replace.operator()<reserve_addresses>("cuMemAddressReserve");
  replace.operator()<free_addresses>("cuMemAddressFree");
  replace.operator()<create_memory>("cuMemCreate");
  replace.operator()<retain_memory>("cuMemRetainAllocationHandle");
  replace.operator()<import_handle>("cuMemImportFromShareableHandle");
  replace.operator()<release_memory>("cuMemRelease");
  replace.operator()<map_memory>("cuMemMap");
  replace.operator()<unmap_memory>("cuMemUnmap");
  replace.operator()<set_access>("cuMemSetAccess");
  replace.operator()<count_gpus>("cuDeviceGetCount");
  replace.operator()<can_reach>("cuDeviceCanAccessPeer");
  replace.operator()<get_attribute>("cuDeviceGetAttribute");
}

}  // namespace

Mapping& latest_mapping() {
  thread_local Mapping mapping;
  return mapping;
}

std::optional<bool>& assumed_rdma() {
  static std::optional<bool> assumed;
  return assumed;
}

}  // namespace tenure::testing

// NOLINTBEGIN(bugprone-reserved-identifier,misc-use-internal-linkage,readability-identifier-naming)
extern "C" {

#if CUDART_VERSION >= 12'050
decltype(cudaGetDriverEntryPointByVersion) __real_cudaGetDriverEntryPointByVersion;
cudaError_t __wrap_cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                                    unsigned version, unsigned long long flags,
                                                    cudaDriverEntryPointQueryResult* result) {
  const cudaError_t status =
      __real_cudaGetDriverEntryPointByVersion(name, function, version, flags, result);
#else
decltype(cudaGetDriverEntryPoint) __real_cudaGetDriverEntryPoint;
cudaError_t __wrap_cudaGetDriverEntryPoint(const char* name, void** function,
                                           unsigned long long flags,
                                           cudaDriverEntryPointQueryResult* result) {
  const cudaError_t status = __real_cudaGetDriverEntryPoint(name, function, flags, result);
#endif
  tenure::testing::stand_in_for(name, *function);
  return status;
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,misc-use-internal-linkage,readability-identifier-naming)
