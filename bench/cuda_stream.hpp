// Plain CUDA, for the peers.
#pragma once

#include <memory>
#include <stdexcept>

#include <cuda_runtime_api.h>

namespace bench {

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

using CudaStream = std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)>;

inline CudaStream make_cuda_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return {stream, cudaStreamDestroy};
}

}  // namespace bench
