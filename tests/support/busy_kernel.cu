#include <cuda_runtime.h>

#include "busy_kernel.hpp"

namespace tenure::testing {
namespace {

__global__ void spin(const volatile int* flag) {
  constexpr long long kMostCycles = 20'000'000'000;
  for (const long long start = clock64(); *flag == 0 && clock64() - start < kMostCycles;) {
  }
}

}  // namespace

void spin_until_set(const int* flag, CUstream_st* stream) { spin<<<1, 32, 0, stream>>>(flag); }

}  // namespace tenure::testing
