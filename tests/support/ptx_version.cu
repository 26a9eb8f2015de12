#include <cuda_runtime.h>

#include "ptx_version.hpp"

namespace tenure::testing {
namespace {

__global__ void empty_kernel() {}

}  // namespace

int ptx_version() {
  cudaFuncAttributes compiled{};
  return cudaFuncGetAttributes(&compiled, empty_kernel) == cudaSuccess ? compiled.ptxVersion : 0;
}

}  // namespace tenure::testing
