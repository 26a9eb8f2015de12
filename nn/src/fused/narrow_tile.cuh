// A block's work on one tile of rows, as far as inference needs it. narrow.hpp has the plan.
#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda_pipeline_primitives.h>

#include "layers/activations.hpp"
#include "mma.cuh"
#include "narrow.hpp"
#include "training.cuh"

namespace tenure::detail {

struct ActivatedBlock {
  mma::Block values;
  mma::Packed derivatives;
};

/// One copy serves every kernel and layer, which keeps them small enough for the instruction cache.
__device__ __noinline__ inline ActivatedBlock activate_block(Activation activation, float frequency,
                                                             mma::Block sums) {
  mma::Block derivatives;
  visit_formula(activation, [&]<class F>(F /*formula*/) {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const Activated cell = activate<F>(sums.at[i], frequency);
      derivatives.at[i] = cell.derivative;
      sums.at[i] = cell.value;
    }
  });
  return {sums, mma::pack(derivatives)};
}

/// In a hidden layer, each warp has some rows by 32 columns. At the two ends, a team of threads has
/// each row, and takes turns at its chunks of four floats. The caller puts barriers between the
/// calls.
template <NarrowShape kShape, bool kTrains>
class NarrowTile {
 public:
  static constexpr int kRows = kShape.tile_rows;
  static constexpr int kThreads = kShape.threads();

  __device__ NarrowTile(const FusedJob& job, const NarrowLayout& layout)
      : job_(job),
        layout_(layout),
        corner_(
            mma::down_first(address_of(offset_of(first_row(), first_column(), kPitch)), kPitch)) {}

  /// Starts to copy the weights, with zeros around them.
  __device__ void fetch_weights() const {
    constexpr int kChunks = NarrowLayout::kMaxWidth / 8;
    const int column = thread() % kChunks * 8;
#pragma unroll 1
    for (int index = 0; index < job_.depth; ++index) {
      const ChainLayer& layer = job_.layers[index];
      const NarrowLayout::Layer& place = layout_.layers[index];
      const int rows = index + 1 == job_.depth ? layout_.padded_outputs : kShape.width;
      const int columns = index == 0 ? layout_.padded_inputs : kShape.width;
      const auto pitch = static_cast<int>(pitch_for(layer.inputs));
#pragma unroll 1
      for (int row = thread() / kChunks; row < rows && column < columns;
           row += kThreads / kChunks) {
        auto* to = shared<uint4>(place.weights_at + offset_of(row, column, place.input_pitch));
        if (row < layer.outputs && column < pitch) {
          __pipeline_memcpy_async(to, row_at(layer.weights.bf16, row, pitch) + column, sizeof(*to));
        } else {
          *to = {};
        }
      }
      float* bias = shared<float>(place.bias_at) + thread();
      if (layer.bias.values != nullptr && thread() < layer.outputs) {
        __pipeline_memcpy_async(bias, layer.bias.values + thread(), sizeof(float));
      } else if (thread() < rows) {
        *bias = 0;
      }
    }
  }

  /// Starts to copy this team's row of the tile. Returns its place in the data, or -1 if it has
  /// none.
  __device__ std::int64_t fetch_inputs(std::int64_t tile_row) const {
    if (!has_row(tile_row)) return -1;
    const std::int64_t source_row = job_.source.order[tile_row + own_row()];
    fetch(job_.source.inputs, source_row, job_.layers[0].inputs, layout_.arriving_inputs_at);
    return source_row;
  }

  /// Waits for all that this thread has fetched, and rounds its part of the inputs.
  __device__ void take_inputs(std::int64_t tile_row) const {
    __pipeline_commit();
    __pipeline_wait_prior(0);
    const NarrowLayout::Layer& place = layout_.layers[0];
    const int width = has_row(tile_row) ? job_.layers[0].inputs : 0;
    std::uint32_t overflow = 0;
#pragma unroll 1
    for (int first = 0; first < layout_.padded_inputs; first += NarrowLayout::kSide) {
#pragma unroll
      for (int turn = 0; turn < NarrowLayout::kSide; turn += 4 * kTeam) {
        const int column = first + turn + (4 * rank());
        const Floats<4> x =
            column < width ? arrived(layout_.arriving_inputs_at, first + turn) : Floats<4>{};
        const uint2 pairs{mma::pack(x.at[0], x.at[1]), mma::pack(x.at[2], x.at[3])};
        *shared<uint2>(place.inputs_at + offset_of(own_row(), column, place.input_pitch)) = pairs;
        // One more than an exponent of all ones carries into the sign.
        constexpr std::uint32_t kExponents = 0x7F80'7F80;
        constexpr std::uint32_t kOnes = 0x0080'0080;
        overflow |= ((pairs.x & kExponents) + kOnes) | ((pairs.y & kExponents) + kOnes);
      }
    }
    if (kTrains && (overflow & 0x8000'8000) != 0) raise_flag(job_.finalize.state->bad_input);
  }

  /// From the inputs to the outputs, with barriers after each layer.
  __device__ void forward() const {
    const NarrowLayout::Layer& first = layout_.layers[0];
    HiddenAccumulator sums = biases<kBlocksDown, 2>(first, first_column());
    sums.template add_mma<NarrowLayout::kSide>(
        inputs<kBlocksDown>(first, first_row(), first.input_pitch),
        weights<2>(first, first_column(), first.input_pitch), layout_.padded_inputs);
    finish_hidden(sums, 0);
#pragma unroll 1
    for (int index = 1; index + 1 < job_.depth; ++index) {
      const NarrowLayout::Layer& place = layout_.layers[index];
      sums = biases<kBlocksDown, 2>(place, first_column());
      sums.template add_mma<kShape.width>(inputs<kBlocksDown>(place, first_row(), kPitch),
                                          weights<2>(place, first_column(), kPitch));
      finish_hidden(sums, index);
    }
    forward_last();
  }

  __device__ void write_outputs(std::int64_t tile_row) const {
    if (!has_row(tile_row)) return;
    const Row<float> to = row_of<float>(job_.outputs, tile_row + own_row());
    const float* from = outputs(own_row());
    if (has_aligned_rows(job_.outputs, layout_.outputs)) {
      for (int at = 4 * rank(); at < layout_.outputs; at += 4 * kTeam)
        Floats<4>::in(to.data + at) = Floats<4>::in(from + at);
    } else {
      for (int at = rank(); at < layout_.outputs; at += kTeam) to[at] = from[at];
    }
  }

 protected:
  static constexpr int kWarps = kThreads / kWarpSize;
  static constexpr int kTeam = kThreads / kRows;
  static constexpr int kPitch = NarrowLayout::pitch_of(kShape.width);
  static constexpr int kBlocksDown = kRows / 2 / mma::kSide;
  using HiddenAccumulator = mma::Accumulator<kBlocksDown, 2>;

  template <class T>
  __device__ static T* shared(int at) {
    extern __shared__ __align__(16) std::byte memory[];
    return reinterpret_cast<T*>(memory + at);
  }
  __device__ static unsigned address_of(int at) {
    return static_cast<unsigned>(__cvta_generic_to_shared(shared<void>(at)));
  }
  __device__ static int offset_of(int row, int column, int pitch) {
    return (row * pitch) + (column * 2);
  }

  __device__ static int thread() { return static_cast<int>(threadIdx.x); }
  __device__ static int warp() { return static_cast<int>(threadIdx.x / kWarpSize); }
  __device__ static int first_row() {
    return static_cast<int>(threadIdx.x / kWarpSize % 2) * (kRows / 2);
  }
  __device__ static int first_column() {
    return static_cast<int>(threadIdx.x / kWarpSize / 2) * 2 * mma::kSide;
  }
  __device__ static int own_row() { return static_cast<int>(threadIdx.x / kTeam); }
  __device__ static int rank() { return static_cast<int>(threadIdx.x % kTeam); }
  [[nodiscard]] __device__ bool has_row(std::int64_t tile_row) const {
    return tile_row + own_row() < job_.rows;
  }

  /// This thread's address for one of its warp's blocks of a hidden layer.
  [[nodiscard]] __device__ unsigned block_in(int matrix_at, int down, int across) const {
    return corner_ + matrix_at + offset_of(down, across, kPitch);
  }
  [[nodiscard]] __device__ float* outputs(int row) const {
    return shared<float>(layout_.outputs_at) + (row * (layout_.padded_outputs + 4));
  }

  /// This thread's chunk, in the turn of its team that has this column.
  __device__ static Floats<4>& arrived(int at, unsigned column) {
    return shared<Floats<4>>(at)[(column / (4 * kTeam) * kThreads) + threadIdx.x];
  }

  /// Starts to copy this thread's chunks of a row. The last one ends in zeros.
  __device__ static void fetch(const StridedRows& from, std::int64_t row, int width, int at) {
    const Row<const float> source = row_of<const float>(from, row);
    Floats<4>* to = &arrived(at, 0);
    if (has_aligned_rows(from, width)) {
#pragma unroll 1
      for (int column = 4 * rank(); column < width; column += 4 * kTeam, to += kThreads) {
        __pipeline_memcpy_async(to, source.data + column, sizeof(*to));
      }
      return;
    }
#pragma unroll 1
    for (int column = 4 * rank(); column < width; column += 4 * kTeam, to += kThreads) {
      for (int i = 0; i < 4; ++i) {
        if (column + i < width) {
          __pipeline_memcpy_async(to->at + i, &source[column + i], sizeof(float));
        } else {
          to->at[i] = 0;
        }
      }
    }
  }

  const FusedJob& job_;
  const NarrowLayout& layout_;

 private:
  template <int M>
  __device__ static auto inputs(const NarrowLayout::Layer& place, int row, int pitch) {
    return mma::left_operand<M, mma::Sum::along>(address_of(place.inputs_at + (row * pitch)),
                                                 pitch);
  }
  template <int N>
  __device__ static auto weights(const NarrowLayout::Layer& place, int column, int pitch) {
    return mma::right_operand<N, mma::Sum::along>(address_of(place.weights_at + (column * pitch)),
                                                  pitch);
  }

  template <int M, int N>
  __device__ static mma::Accumulator<M, N> biases(const NarrowLayout::Layer& place, int column) {
    const float* bias = shared<float>(place.bias_at) + column;
    mma::Accumulator<M, N> sums;
    sums.each([&](mma::Block& block, int /*down*/, int across) {
#pragma unroll
      for (int pair = 0; pair < 4; ++pair) {
        const auto two = Floats<2>::in(bias + across + mma::Block::column_of(pair, mma::lane()));
        block.cell(pair, 0) = two.at[0];
        block.cell(pair, 1) = two.at[1];
      }
    });
    return sums;
  }

  __device__ void finish_hidden(HiddenAccumulator& sums, int index) const {
    const int outputs_at = layout_.layers[index + 1].inputs_at;
    const Activation activation = job_.layers[index].activation;
    if (activation == Activation::relu) [[likely]] {
      sums.each([&](const mma::Block& block, int down, int across) {
        mma::store(block_in(outputs_at, down, across), mma::pack<true>(block));
      });
    } else {
      sums.each([&](const mma::Block& block, int down, int across) {
        const ActivatedBlock result =
            activate_block(activation, job_.layers[index].frequency, block);
        mma::store(block_in(outputs_at, down, across), mma::pack(result.values));
        if (kTrains)
          mma::store(block_in(layout_.layers[index].derivatives_at, down, across),
                     result.derivatives);
      });
    }
    __syncthreads();
  }

  /// The outputs stay floats. There are few as a rule, so a warp takes one block at a time.
  __device__ void forward_last() const {
    constexpr unsigned kDown = kRows / mma::kSide;
    const NarrowLayout::Layer& place = layout_.last;
    const int row = static_cast<int>(warp() % kDown) * mma::kSide;
#pragma unroll 1
    for (int column = static_cast<int>(warp() / kDown) * mma::kSide;
         column < layout_.padded_outputs; column += kWarps / kDown * mma::kSide) {
      mma::Accumulator<1, 1> sums = biases<1, 1>(place, column);
      sums.add_mma<kShape.width>(inputs<1>(place, row, kPitch), weights<1>(place, column, kPitch));
      mma::Block block = sums.blocks[0][0];
      if (const Activation activation = job_.last().activation; activation != Activation::linear) {
        const ActivatedBlock result = activate_block(activation, job_.last().frequency, block);
        block = result.values;
        const unsigned corner =
            address_of(place.derivatives_at + offset_of(row, column, place.output_pitch));
        if (kTrains) mma::store(mma::down_first(corner, place.output_pitch), result.derivatives);
      }
#pragma unroll
      for (int pair = 0; pair < 4; ++pair) {
        float* to = outputs(row + mma::Block::row_of(pair, mma::lane())) + column +
                    mma::Block::column_of(pair, mma::lane());
        Floats<2>::in(to) = {{block.cell(pair, 0), block.cell(pair, 1)}};
      }
    }
    __syncthreads();
  }

  unsigned corner_;
};

}  // namespace tenure::detail
