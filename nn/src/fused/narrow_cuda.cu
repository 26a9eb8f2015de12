#include <algorithm>

#include <cuda_runtime.h>

#include <tenure/internal/cuda_call.hpp>

#include "narrow_training.cuh"

namespace tenure::detail {
namespace {

// Older GPUs get empty kernels, which `has_narrow_kernels` detects by their PTX version.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 900
constexpr bool kHasFusedKernels = false;
#else
constexpr bool kHasFusedKernels = true;
#endif

template <int kIndex>
constexpr int kThreads = kNarrowShapes[kIndex].threads();

template <int kIndex>
__global__ void __launch_bounds__(kThreads<kIndex>, resident_threads(false) / kThreads<kIndex>)
    narrow_forward(const __grid_constant__ FusedJob job,
                   const __grid_constant__ NarrowLayout layout) {
  if constexpr (kHasFusedKernels) {
    constexpr NarrowShape kShape = kNarrowShapes[kIndex];
    const NarrowTile<kShape, false> tile(job, layout);
    const std::int64_t stride = std::int64_t{gridDim.x} * kShape.tile_rows;
    std::int64_t row = std::int64_t{blockIdx.x} * kShape.tile_rows;
    tile.fetch_inputs(row);
    tile.fetch_weights();
    for (; row < job.rows; row += stride) {
      tile.take_inputs(row);
      tile.fetch_inputs(row + stride);
      __syncthreads();
      tile.forward();
      tile.write_outputs(row);
    }
  }
}

/// Reduces and stores the block's partial loss. The last block to do so finalizes the loss.
[[maybe_unused]] __device__ void reduce_loss(const FusedJob& job, double own, double* of_warps,
                                             double* of_blocks) {
  const Team warp{kWarpSize};
  own = warp.sum(own);
  if (warp.rank() == 0) of_warps[threadIdx.x / kWarpSize] = own;
  __syncthreads();
  if (threadIdx.x >= kWarpSize) return;
  own = warp.sum(threadIdx.x < blockDim.x / kWarpSize ? of_warps[threadIdx.x] : 0);
  unsigned earlier = 0;
  if (warp.rank() == 0) {
    of_blocks[blockIdx.x] = own;
    __threadfence();
    earlier = atomicInc(&job.finalize.state->finished_blocks, gridDim.x - 1);
  }
  if (__shfl_sync(kWholeWarp, earlier, 0) != gridDim.x - 1) return;
  __threadfence();
  finalize_loss(job, of_blocks, static_cast<int>(gridDim.x));
}

template <int kIndex>
__global__ void __launch_bounds__(kThreads<kIndex>, resident_threads(true) / kThreads<kIndex>)
    narrow_gradients(const __grid_constant__ FusedJob job,
                     const __grid_constant__ NarrowLayout layout, const NarrowScratch scratch) {
  if constexpr (kHasFusedKernels) {
    constexpr NarrowShape kShape = kNarrowShapes[kIndex];
    NarrowTrainingTile<kShape> tile(
        job, layout, scratch.partials + (std::size_t{blockIdx.x} * layout.partial_size));
    const std::int64_t stride = std::int64_t{gridDim.x} * kShape.tile_rows;
    std::int64_t row = std::int64_t{blockIdx.x} * kShape.tile_rows;
    tile.fetch_row(row);
    tile.fetch_weights();
    tile.init_gradients();
    for (; row < job.rows; row += stride) {
      tile.take_inputs(row);
      __syncthreads();
      tile.forward();
      tile.apply_loss(row);
      tile.fetch_row(row + stride);
      __syncthreads();
      tile.backward();
      tile.add_gradients(row < stride);
      __syncthreads();
    }
    reduce_loss(job, tile.loss(), tile.spare(), scratch.losses);
    tile.write_gradients();
  }
}

/// A block of `narrow_update` reduces `kSummedFloats` floats of the partial gradients. Each thread
/// sums four of those floats over every `kSlices`-th partial.
constexpr int kSummedFloats = 64;
constexpr int kSlices = 16;

/// The weight or bias at this index of a partial gradient. For padding, the result holds none.
__device__ HeldWeights<1> weight_at(const FusedJob& job, const NarrowLayout& layout, int index) {
  const int beyond = index - (layout.gradient_tiles * NarrowLayout::kGradientTileSize);
  if (beyond >= 0) {
    const ChainLayer& layer = job.layers[beyond / NarrowLayout::kMaxWidth];
    const int output = beyond % NarrowLayout::kMaxWidth;
    return {job, layer.bias,
            layer.bias.gradients != nullptr && output < layer.outputs ? output : -1};
  }
  const GradientTile gradient_tile(job, layout, index / NarrowLayout::kGradientTileSize);
  const GradientTileCell cell = GradientTileCell::at(index % NarrowLayout::kGradientTileSize);
  const ChainLayer& layer = job.layers[gradient_tile.layer];
  const int output = gradient_tile.first_output + cell.output;
  const int input = gradient_tile.first_input + cell.input;
  const bool is_weight = output < layer.outputs && input < layer.inputs;
  return {job, layer.weights,
          is_weight ? (output * static_cast<int>(pitch_for(layer.inputs))) + input : -1};
}

__global__ void __launch_bounds__(kSummedFloats / 4 * kSlices)
    narrow_update(const __grid_constant__ FusedJob job, const __grid_constant__ NarrowLayout layout,
                  const float* partials) {
  __shared__ __align__(16) float slices[kSlices][kSummedFloats];
  const auto thread = static_cast<int>(threadIdx.x);
  const int first = static_cast<int>(blockIdx.x) * kSummedFloats;
  HeldWeights<1> weight = weight_at(job, layout, first + (thread % kSummedFloats));

  const int slice = thread / (kSummedFloats / 4);
  const int column = thread % (kSummedFloats / 4) * 4;
  Floats<4> sums{};
#pragma unroll 9
  for (int block = slice; block < layout.blocks; block += kSlices) {
    const Floats<4> part =
        Floats<4>::in(row_at(partials, block, layout.partial_size) + first + column);
    for (int i = 0; i < 4; ++i) sums.at[i] += part.at[i];
  }
  Floats<4>::in(&slices[slice][column]) = sums;
  __syncthreads();
  if (thread >= kSummedFloats) return;
  float sum = 0;
  for (const auto& floats : slices) sum += floats[thread];
  weight.take({{sum}});
}

constexpr const char* kLaunch = "launch a kernel";

/// Launches the kernel that `kernel_for` gives for the index of the layout's shape.
template <class KernelFor, class... Rest>
void launch_tiles(const KernelFor& kernel_for, const FusedJob& job, const NarrowLayout& layout,
                  const Stream& stream, const Rest&... rest) {
  const auto index =
      static_cast<int>(std::ranges::find(kNarrowShapes, layout.shape) - kNarrowShapes.begin());
  visit_enum<static_cast<int>(kNarrowShapes.size()) - 1>(
      index, [&]<int kIndex>(Constant<kIndex> /*index*/) {
        const auto kernel = kernel_for(Constant<kIndex>{});
        // Always the same number, since other threads may be launching this kernel too.
        check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                        layout.most_shared_bytes),
                   kLaunch);
        const cudaLaunchConfig_t config{
            .gridDim = dim3(layout.blocks),
            .blockDim = dim3(layout.shape.threads()),
            .dynamicSmemBytes = static_cast<std::size_t>(layout.shared_bytes),
            .stream = stream.native()};
        check_cuda(cudaLaunchKernelEx(&config, kernel, job, layout, rest...), kLaunch);
      });
}

}  // namespace

bool has_narrow_kernels() {
  cudaFuncAttributes compiled{};
  check_cuda(cudaFuncGetAttributes(&compiled, narrow_update), "ask for a GPU's limits");
  return compiled.ptxVersion >= 90;
}

void launch_narrow_forward(const FusedJob& job, const NarrowLayout& layout, const Stream& stream) {
  const CurrentDevice current(stream.device());
  launch_tiles([]<int kIndex>(Constant<kIndex> /*index*/) { return narrow_forward<kIndex>; }, job,
               layout, stream);
}

void launch_narrow_step(const FusedJob& job, const NarrowLayout& layout,
                        const NarrowScratch& scratch, const Stream& stream) {
  const CurrentDevice current(stream.device());
  launch_tiles([]<int kIndex>(Constant<kIndex> /*index*/) { return narrow_gradients<kIndex>; }, job,
               layout, stream, scratch);
  const cudaLaunchConfig_t config{.gridDim = dim3(layout.partial_size / kSummedFloats),
                                  .blockDim = dim3(kSummedFloats / 4 * kSlices),
                                  .stream = stream.native()};
  check_cuda(cudaLaunchKernelEx(&config, narrow_update, job, layout, scratch.partials), kLaunch);
}

}  // namespace tenure::detail
