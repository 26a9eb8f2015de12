#include "driver_cuda.hpp"

#include <tenure/internal/cuda_call.hpp>

namespace tenure::detail {

void* find_driver_function(const char* name) {
  // Not the toolkit's own version: a later one runs on this driver, which would refuse its number.
  constexpr unsigned kOldestDriver = 13'000;
  void* function = nullptr;
  check_cuda(
      cudaGetDriverEntryPointByVersion(name, &function, kOldestDriver, cudaEnableLegacyStream),
      name);
  if (function == nullptr) throw_cuda_error(cudaErrorCallRequiresNewerDriver, name);
  return function;
}

const Driver& driver() {
  if (cuda_is_unloading()) throw_cuda_error(cudaErrorCudartUnloading, "call the driver");
  static const Driver functions;
  return functions;
}

// The driver and the runtime number their errors alike.
void check_driver(CUresult status, const char* operation) {
  check_cuda(static_cast<cudaError_t>(status), operation);
}

}  // namespace tenure::detail
