#include "user_kernel.hpp"

namespace tenure::testing {
namespace {

__global__ void add_one(const int* in, int* out, std::size_t count) {
  for (int millisecond = 0; millisecond < 10; ++millisecond) __nanosleep(1'000'000);
  for (std::size_t i = threadIdx.x; i < count; i += blockDim.x) out[i] = in[i] + 1;
}

__global__ void write_zero(int* address) { *address = 0; }

}  // namespace

bool slowly_add_one(const PoolPtr<int>& in, PoolPtr<int>& out, const Stream& stream) {
  cudaSetDevice(stream.device().index());
  add_one<<<1, 128, 0, stream.native()>>>(in.read_on(stream).data(), out.use_on(stream).data(),
                                          out.size());
  return cudaGetLastError() == cudaSuccess;
}

void write_to(int* address, const Stream& stream) {
  cudaSetDevice(stream.device().index());
  write_zero<<<1, 1, 0, stream.native()>>>(address);
}

}  // namespace tenure::testing
