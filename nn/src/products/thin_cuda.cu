// A block takes tiles of the result, one below another. The operands pass through a few stages of
// shared memory, and then the sums do, so that each thread ends with whole chunks.
#include <algorithm>

#include <cuda_runtime.h>

#include <tenure/internal/early_launch.cuh>

#include "runtime/chain_kernel.hpp"
#include "shared_tile.cuh"
#include "thin.hpp"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#define TENURE_HAS_THIN_PRODUCTS 0
#else
#define TENURE_HAS_THIN_PRODUCTS 1
#endif

namespace tenure::detail {
namespace {

constexpr int kThreads = 128;

TENURE_DEVICE int thread() { return static_cast<int>(threadIdx.x % kThreads); }

/// A block's tiles: the first's place among all, and how far down each next one is.
struct OwnTiles {
  int down;
  int across;
  int step;
};

template <Precision kPrecision, ThinTile kTile, bool kLeftTransposed, bool kRightTransposed>
struct BlockProduct {
  using T = std::conditional_t<kPrecision == Precision::bf16, BFloat16, float>;
  static constexpr int kSide = side_of(kTile);
  static constexpr int kResidentBlocks = resident_blocks(kTile);
  /// The warps of the smaller tile each take a slice of the sum.
  static constexpr int kSlices = kSide == 32 ? 4 : 1;
  static constexpr int kWarpDepth = kDepthBytes / sizeof(T);
  static constexpr int kDepth = 2 * kSlices * kWarpDepth;
  static constexpr int kStages = 3;
  static constexpr int kChunks = kSide * kSide / Chunk::kSize / kThreads;
  static_assert(ThinGradients::kRowsAtOnce % kDepth == 0);

  struct Stage {
    SharedTile<T, kSide, kDepth, kLeftTransposed> left;
    SharedTile<T, kSide, kDepth, kRightTransposed> right;
  };
  struct Shared {
    Stage stages[kStages];
    alignas(16) float sums[kSlices][kSide][kSide + 8];

    /// The halves of each chunk lie apart, so that neither writes nor reads share a bank.
    TENURE_DEVICE float* place_of(int slice, int row, int column) {
      return &sums[slice][row]
                  [(column / 8 * 4) + (column % 4) + ((column & 4) != 0 ? (kSide / 2) + 4 : 0)];
    }
    TENURE_DEVICE Chunk chunk(int slice, int row, int index) {
      const auto low = *reinterpret_cast<float4*>(place_of(slice, row, 8 * index));
      const auto high = *reinterpret_cast<float4*>(place_of(slice, row, (8 * index) + 4));
      return {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
    }
  };

  /// Sums over `length` places from `first`. It shows each tile of `left` to `watch`, and gives
  /// this thread's `ChunkPlaces` and `Chunks` in each tile of the result to `take`.
  template <class Watch, class Take>
  TENURE_DEVICE static void multiply(Grid result, OwnTiles tiles, const Matrix& left,
                                     const Matrix& right, int first, int length, const Watch& watch,
                                     const Take& take) {
    Shared& shared = *reinterpret_cast<Shared*>(shared_floats(0));
    const auto rows = static_cast<int>(result.rows);
    const auto columns = static_cast<int>(result.columns);
    const int first_row = tiles.down * kSide;
    const int first_column = tiles.across * kSide;
    const int row_step = tiles.step * kSide;

    // Then the first tile leaves all of it in the stages, for the others.
    const bool right_stays = length <= kStages * kDepth;

    int next_row = first_row;
    int next_depth = 0;
    const auto fetch = [&](Stage& stage) {
      if (next_row < rows) {
        stage.left.template fetch<kThreads, false>(left, next_row, first + next_depth);
        // All blocks read the same weights, and would queue for the same few lines of L2.
        if (!right_stays || next_row == first_row)
          stage.right.template fetch<kThreads, !kLeftTransposed>(right, first_column,
                                                                 first + next_depth);
      }
      asm volatile("cp.async.commit_group;" ::: "memory");
      next_depth += kDepth;
      if (next_depth < length) return;
      next_depth = 0;
      next_row += row_step;
    };
#pragma unroll 1
    for (int stage = 0; stage < kStages - 1; ++stage) fetch(shared.stages[stage]);

    const int warp = thread() / kWarpSize;
    const int slice = kSlices > 1 ? warp : 0;
    int stage = 0;
    for (int row = first_row; row < rows; row += row_step) {
      WarpSums<kPrecision> sums = sums_of(warp);
      const bool has_cells = row + sums.row < rows && first_column + sums.column < columns;
#pragma unroll 1
      for (int depth = 0; depth < length; depth += kDepth) {
        asm volatile("cp.async.wait_group %0;" ::"n"(kStages - 2) : "memory");
        __syncthreads();
        fetch(shared.stages[before(stage)]);
        const auto& own_left = shared.stages[stage].left;
        const auto& own_right = shared.stages[right_stays ? depth / kDepth : stage].right;
        stage = after(stage);
        watch(own_left);
        if (!has_cells) continue;
        sums.add(own_left, own_right, 2 * slice * kWarpDepth);
        sums.add(own_left, own_right, ((2 * slice) + 1) * kWarpDepth);
      }
      if (has_cells)
        sums.store([&](int down, int across) { return shared.place_of(slice, down, across); });
      __syncthreads();
      give_chunks(shared, row, rows, first_column, columns, take);
    }
  }

 private:
  TENURE_DEVICE static int before(int stage) { return stage == 0 ? kStages - 1 : stage - 1; }
  TENURE_DEVICE static int after(int stage) { return stage == kStages - 1 ? 0 : stage + 1; }
  TENURE_DEVICE static WarpSums<kPrecision> sums_of(int warp) {
    return {kSlices > 1 ? 0 : warp / 2 * 32, kSlices > 1 ? 0 : warp % 2 * 32};
  }

  template <class Take>
  TENURE_DEVICE static void give_chunks(Shared& shared, int first_row, int rows, int first_column,
                                        int columns, const Take& take) {
    // The threads of a tile with few columns take fewer rows each.
    const int width = columns - first_column;
    const int across_bits = kSide == 32 ? 2 : width > 32 ? 3 : width > 16 ? 2 : 1;
    const int row_step = kThreads >> across_bits;
    const int row = thread() >> across_bits;
    const int index = thread() - (row << across_bits);
    const int rows_below = min(kSide, rows - first_row) - row;
    if (rows_below <= 0 || index * Chunk::kSize >= width) return;
    const ChunkPlaces<kChunks> places{first_row + row, (first_column / Chunk::kSize) + index,
                                      row_step, (((rows_below - 1) << across_bits) / kThreads) + 1};
    Chunks<kChunks> chunks;
    chunks.each([&](Chunk& chunk, int own) {
      if (!places.has(own)) return;
      chunk = shared.chunk(0, row + (own * row_step), index);
#pragma unroll
      for (int slice = 1; slice < kSlices; ++slice)
        chunk += shared.chunk(slice, row + (own * row_step), index);
    });
    take(places, chunks);
  }
};

template <class Block>
__global__ void __launch_bounds__(kThreads, Block::kResidentBlocks)
    thin_product(const Grid result, const __grid_constant__ ThinProduct product,
                 const __grid_constant__ Chain chain) {
  if constexpr (TENURE_HAS_THIN_PRODUCTS) {
    follow_earlier_kernel();
    const OwnTiles tiles{static_cast<int>(blockIdx.y), static_cast<int>(blockIdx.x),
                         static_cast<int>(gridDim.y)};
    Block::multiply(
        result, tiles, product.left, product.weights, 0, static_cast<int>(product.left.columns),
        [](const auto& /*left*/) {},
        [&](const auto& places, auto& sums) { apply(chain, places, sums); });
  }
}

/// A bad batch would leave NaN there.
TENURE_DEVICE void clear_padding(Chunk& chunk, std::int64_t index, std::int64_t columns) {
#pragma unroll
  for (int i = 0; i < Chunk::kSize; ++i) {
    if ((index * Chunk::kSize) + i >= columns) chunk.at[i] = 0;
  }
}

/// `blockIdx.x` counts the tiles of all the layers, and `blockIdx.y` the parts of the batch.
template <class Block>
__global__ void __launch_bounds__(kThreads, Block::kResidentBlocks)
    thin_gradients(const __grid_constant__ ThinGradients jobs) {
  if constexpr (TENURE_HAS_THIN_PRODUCTS) {
    follow_earlier_kernel();
    int layer = 0;
    auto tile = static_cast<int>(blockIdx.x);
    const auto tiles_of = [&] { return tiles_in(jobs.layers[layer].of_weights.grid(), jobs.tile); };
    for (; tile >= tiles_of(); ++layer) tile -= static_cast<int>(tiles_of());
    const ThinGradient& job = jobs.layers[layer];
    const Grid result = job.of_weights.grid();
    const int across = divide_up(static_cast<int>(result.columns), Block::kSide);
    const OwnTiles tiles{tile / across, tile % across, kMaxThinWidth};
    const std::int64_t first = blockIdx.y * jobs.part_rows;
    const std::int64_t offset = blockIdx.y * jobs.part_floats;
    const bool sums_bias = job.of_bias && tiles.across == 0;
    constexpr int kHelpers = kThreads / Block::kSide;
    float bias = 0;
    const auto add_to_bias = [&](const auto& gradient) {
      if (!sums_bias) return;
      float sum = 0;
#pragma unroll
      for (int row = 0; row < Block::kDepth; row += kHelpers)
        sum += gradient(thread() / kHelpers, row + (thread() % kHelpers));
      bias += sum;
    };
    const auto write = [&](const auto& places, auto& sums) {
      Matrix to = job.of_weights;
      to.data = to.floats() + offset;
      if (job.accumulates) apply(Chain::Add{to}, places, sums);
      sums.each([&](Chunk& chunk, int) { clear_padding(chunk, places.index, result.columns); });
      sums.store(to, places);
    };
    Block::multiply(result, tiles, job.gradient, job.inputs, static_cast<int>(first),
                    static_cast<int>(min(jobs.part_rows, job.inputs.rows - first)), add_to_bias,
                    write);

    for (int gap = 1; gap < kHelpers; gap *= 2) bias += __shfl_xor_sync(kAllLanes, bias, gap);
    const int output = (tiles.down * Block::kSide) + (thread() / kHelpers);
    if (sums_bias && thread() % kHelpers == 0 && output < result.rows) {
      float& to = job.of_bias.floats()[offset + output];
      to = job.accumulates ? to + bias : bias;
    }
  }
}

template <class Block>
unsigned tiles_along(std::int64_t side) {
  return static_cast<unsigned>(divide_up<std::int64_t>(side, Block::kSide));
}

template <class Block>
LaunchShape shape_for(dim3 blocks) {
  return {blocks, kThreads, sizeof(typename Block::Shared)};
}

/// Calls `action` with the `BlockProduct`, as a type's identity.
template <bool kLeftTransposed, bool kRightTransposed, class Action>
void visit_block(Precision precision, ThinTile tile, const Action& action) {
  visit_enum<Precision::bf16>(precision, [&]<Precision kPrecision>(Constant<kPrecision>) {
    visit_enum<ThinTile::side64>(tile, [&]<ThinTile kTile>(Constant<kTile>) {
      action(
          std::type_identity<BlockProduct<kPrecision, kTile, kLeftTransposed, kRightTransposed>>{});
    });
  });
}

}  // namespace

int load_thin_products(Device gpu, Precision precision) {
  if (code_version(gpu) < 80) return 0;
  const CurrentDevice current(gpu);
  const auto allow = [](auto* kernel, std::size_t bytes) {
    check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    static_cast<int>(bytes)),
               "load a kernel");
  };
  const auto load_product = [&]<class Block>(std::type_identity<Block>) {
    allow(thin_product<Block>, sizeof(typename Block::Shared));
  };
  for (const ThinTile tile : {ThinTile::side32, ThinTile::side64}) {
    visit_block<false, false>(precision, tile, load_product);
    visit_block<false, true>(precision, tile, load_product);
    visit_block<true, true>(precision, tile, [&]<class Block>(std::type_identity<Block>) {
      allow(thin_gradients<Block>, sizeof(typename Block::Shared));
    });
  }
  return attribute_of(gpu, cudaDevAttrMultiProcessorCount);
}

void launch_thin(const ThinProduct& product, const Chain& chain, const Stream& stream) {
  const Grid result{product.left.rows,
                    product.is_forward ? product.weights.rows : product.weights.columns};
  const DeviceScope current(stream.device());
  const auto launch = [&]<class Block>(std::type_identity<Block>) {
    const unsigned across = tiles_along<Block>(result.columns);
    const unsigned room = product.multiprocessors * Block::kResidentBlocks / across;
    const dim3 blocks(across, std::clamp(room, 1U, tiles_along<Block>(result.rows)));
    launch_early(thin_product<Block>, shape_for<Block>(blocks), stream, result, product, chain);
  };
  if (product.is_forward) {
    visit_block<false, false>(product.precision, product.tile, launch);
  } else {
    visit_block<false, true>(product.precision, product.tile, launch);
  }
}

void launch_thin(const ThinGradients& gradients, const Stream& stream) {
  const DeviceScope current(stream.device());
  visit_block<true, true>(
      gradients.precision, gradients.tile, [&]<class Block>(std::type_identity<Block>) {
        const dim3 blocks(gradients.tiles, gradients.parts);
        launch_early(thin_gradients<Block>, shape_for<Block>(blocks), stream, gradients);
      });
}

}  // namespace tenure::detail
