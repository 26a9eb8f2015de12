// The two products that a narrow kernel needs. All four warps of a group must call them together.
//
// `tile_times<columns>(left, right)` gives a tile times a `SharedOperand`.
//
// `add_shared_times<steps, bytes>(sums, left, right)` adds a product of two `SharedOperand`s, whose
// sum runs over so many squares that are so many bytes apart. Of the result's rows, the warp w of a
// group gets those from 64 i + 16 w in `sums[i]`.
#pragma once

#include "narrow/device/mma.cuh"
#include "narrow/device/wgmma.cuh"

namespace tenure::detail {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
namespace products = wgmma;
#else
namespace products = mma;
#endif

}  // namespace tenure::detail
