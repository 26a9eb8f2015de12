#include "driver_cuda.hpp"

#include <tenure/internal/cuda_call.hpp>

namespace tenure::detail {

void* find_driver_function(const char* name) {
  void* function = nullptr;
#if CUDART_VERSION >= 12'050
  // Not the toolkit's own version: an older driver would refuse that, and in a later one some names
  // stand for functions with other parameters.
  constexpr unsigned kOldestDriver = 12'000;
  check_cuda(
      cudaGetDriverEntryPointByVersion(name, &function, kOldestDriver, cudaEnableLegacyStream),
      name);
#else
  check_cuda(cudaGetDriverEntryPoint(name, &function, cudaEnableLegacyStream), name);
#endif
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
