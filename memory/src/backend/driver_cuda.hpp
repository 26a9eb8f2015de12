// The calls of CUDA's driver API that the runtime lacks, or makes slower.
#pragma once

#include <tenure/internal/cuda_driver.hpp>

namespace tenure::detail {

struct Driver {
  TENURE_DRIVER_FUNCTION(attribute, cuDeviceGetAttribute);
  TENURE_DRIVER_FUNCTION(device_count, cuDeviceGetCount);
  TENURE_DRIVER_FUNCTION(can_reach, cuDeviceCanAccessPeer);
  TENURE_DRIVER_FUNCTION(current_context, cuCtxGetCurrent);
  TENURE_DRIVER_FUNCTION(push_context, cuCtxPushCurrent);
  TENURE_DRIVER_FUNCTION(pop_context, cuCtxPopCurrent);
  TENURE_DRIVER_FUNCTION(current_device, cuCtxGetDevice);
  TENURE_DRIVER_FUNCTION(stream_context, cuStreamGetCtx);
  TENURE_DRIVER_FUNCTION(is_capturing, cuStreamIsCapturing);
  TENURE_DRIVER_FUNCTION(stream_id, cuStreamGetId);
  TENURE_DRIVER_FUNCTION(memset_8, cuMemsetD8Async);
  TENURE_DRIVER_FUNCTION(memset_16, cuMemsetD16Async);
  TENURE_DRIVER_FUNCTION(memset_32, cuMemsetD32Async);
  TENURE_DRIVER_FUNCTION(memset_2d_8, cuMemsetD2D8Async);
  TENURE_DRIVER_FUNCTION(memset_2d_32, cuMemsetD2D32Async);
  TENURE_DRIVER_FUNCTION(granularity, cuMemGetAllocationGranularity);
  TENURE_DRIVER_FUNCTION(reserve, cuMemAddressReserve);
  TENURE_DRIVER_FUNCTION(unreserve, cuMemAddressFree);
  TENURE_DRIVER_FUNCTION(create, cuMemCreate);
  TENURE_DRIVER_FUNCTION(retain, cuMemRetainAllocationHandle);
  TENURE_DRIVER_FUNCTION(release, cuMemRelease);
  TENURE_DRIVER_FUNCTION(map, cuMemMap);
  TENURE_DRIVER_FUNCTION(unmap, cuMemUnmap);
  TENURE_DRIVER_FUNCTION(set_access, cuMemSetAccess);
  TENURE_DRIVER_FUNCTION(export_handle, cuMemExportToShareableHandle);
  TENURE_DRIVER_FUNCTION(import_handle, cuMemImportFromShareableHandle);
};

/// Throws once the process is exiting, when the driver must not be called.
const Driver& driver();

inline CUdeviceptr device_address(const void* data) noexcept {
  return reinterpret_cast<CUdeviceptr>(data);
}

}  // namespace tenure::detail
