// Copies between global memory and shared memory, by all threads of a block. They move 16-byte
// vectors wherever both sides allow it, whatever the length of a row.
#pragma once

#include <cstdint>

#include <cuda_pipeline.h>

#include "job.hpp"

namespace tenure::detail {

/// The block's dynamic shared memory, from the byte `offset` on.
template <class T>
__device__ __forceinline__ T* shared_memory(int offset) {
  extern __shared__ uint4 dynamic_shared[];
  return reinterpret_cast<T*>(reinterpret_cast<char*>(dynamic_shared) + offset);
}

/// The calling thread's index in its block, rotated so that each warp's vectors from `first_pack`
/// on fill whole cache lines.
__device__ __forceinline__ int lane_along_lines(const void* first_pack) {
  constexpr unsigned kVectorsPerLine = kLineBytes / kVectorBytes;
  const auto vector =
      static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(first_pack) / kVectorBytes);
  const auto lane = static_cast<int>(threadIdx.x - (vector % kVectorsPerLine));
  return lane < 0 ? lane + static_cast<int>(blockDim.x) : lane;
}

/// Splits `count` elements of global memory among the threads of a block.
template <class T>
__device__ __forceinline__ Split<kPackSize<T>> block_split_for(const T* data, int count) {
  auto split = split_at<T>(phase_of(data), count, 0, static_cast<int>(blockDim.x));
  split.lane = lane_along_lines(data + split.head);
  return split;
}

/// Copies `N` elements into shared memory. From sm_80 on it is asynchronous (cp.async).
struct Fetch {
  template <int N, class T>
  __device__ __forceinline__ static void move(const T* device, T* shared) {
    if constexpr (N * sizeof(T) >= 4) {
      __pipeline_memcpy_async(shared, device, N * sizeof(T));
    } else {
      *shared = *device;
    }
  }
};

/// Copies `N` elements out of shared memory.
struct Flush {
  template <int N, class T>
  __device__ __forceinline__ static void move(T* device, const T* shared) {
    using Unit = std::conditional_t<N == 1, T, uint4>;
    *reinterpret_cast<Unit*>(device) = *reinterpret_cast<const Unit*>(shared);
  }
};

/// Prefetches the whole vectors of a strip into L2, from sm_90 on. One thread is enough.
template <class T>
__device__ __forceinline__ void prefetch([[maybe_unused]] Strip<const T> strip,
                                         [[maybe_unused]] int count) {
#if __CUDA_ARCH__ >= 900
  const int head = split_at<T>(phase_of(strip.data), count).head;
  const int bytes = (count - head) / kPackSize<T> * kVectorBytes;
  if (strip.step != 1 || bytes == 0) return;
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(strip.data + head), "r"(bytes));
#endif
}

/// Waits for the block's asynchronous copies, and makes them visible to all of its threads.
__device__ __forceinline__ void await_fetches() {
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
}

/// Moves `count` elements between a strip and contiguous shared memory, which starts `phase`
/// elements past a vector boundary.
template <class Direction, class T>
__device__ __forceinline__ void move_run(Strip<T> device, std::remove_const_t<T>* shared, int phase,
                                         int count) {
  const auto threads = static_cast<int>(blockDim.x);
  const auto thread = static_cast<int>(threadIdx.x);
  if (device.step != 1 || phase_of(device.data) != phase) {
#pragma unroll 4
    for (int at = thread; at < count; at += threads) {
      Direction::template move<1>(device.data + (at * device.step), shared + at);
    }
    return;
  }

  constexpr int kPack = kPackSize<T>;
  const auto split = block_split_for(device.data, count);
  int at = split.head + (split.lane * kPack);
  // Unrolled by four, as loop overhead would otherwise dominate the copy.
  TENURE_NO_UNROLL
  for (; at + (3 * threads * kPack) + kPack <= count; at += 4 * threads * kPack) {
    TENURE_UNROLL
    for (int k = 0; k < 4; ++k) {
      const int offset = k * threads * kPack;
      Direction::template move<kPack>(device.data + at + offset, shared + at + offset);
    }
  }
  TENURE_NO_UNROLL
  for (; at + kPack <= count; at += threads * kPack) {
    Direction::template move<kPack>(device.data + at, shared + at);
  }
  const int single = thread < split.head ? thread : thread + ((count - split.head) & -kPack);
  if (single < count) Direction::template move<1>(device.data + single, shared + single);
}

/// Calls `visit(row, column)` for this thread's share of a grid of fewer than 2^16 cells.
template <class Visit>
__device__ __forceinline__ void for_each_cell(unsigned rows, unsigned columns, const Visit& visit) {
  if (columns == 0) return;
  // In that range, a multiply-high by this constant divides exactly by `columns`.
  const unsigned inverse = (0x8000'0000U / columns) + 1;
#pragma unroll 4
  for (unsigned cell = threadIdx.x; cell < rows * columns; cell += blockDim.x) {
    const unsigned row = __umulhi(2 * cell, inverse);
    visit(static_cast<int>(row), static_cast<int>(cell - (row * columns)));
  }
}

/// Some rows of a matrix, and their copy in shared memory.
template <class T>
struct Tile {
  T* shared;
  int phase;
  int pitch;
  int rows;
  int columns;

  [[nodiscard]] __device__ __forceinline__ T* row(int index) const {
    return shared + (index * pitch);
  }

  template <class Direction>
  __device__ __forceinline__ void move(const StridedMatrix& matrix, std::int64_t first_row) const {
    const Strip<T> start = matrix.row<T>(first_row);
    if (pitch == columns && matrix.pitch == columns * matrix.step) {
      return move_run<Direction>(start, shared, phase, rows * columns);
    }

    constexpr int kPack = kPackSize<T>;
    const bool has_vectors = matrix.step == 1 && phase_of(start.data) == phase &&
                             matrix.pitch % kPack == 0 && pitch % kPack == 0;
    const int head = split_at<T>(phase, columns).head;
    const int packs = has_vectors ? (columns - head) / kPack : 0;
    for_each_cell(rows, packs, [&](int index, int pack) {
      const int at = head + (pack * kPack);
      Direction::template move<kPack>(start.data + (index * matrix.pitch) + at, row(index) + at);
    });
    for_each_cell(rows, columns - (packs * kPack), [&](int index, int single) {
      const int at = single < head ? single : single + (packs * kPack);
      Direction::template move<1>(start.data + (index * matrix.pitch) + (at * matrix.step),
                                  row(index) + at);
    });
  }
};

}  // namespace tenure::detail
