// Instantiates each `TENURE_KERNEL`.
#define TENURE_INSTANTIATES_KERNELS
#include <tenure/internal/kernel_cuda.cuh>

#include "block_kernels.hpp"
