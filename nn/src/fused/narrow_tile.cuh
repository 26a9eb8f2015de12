// A block's work on one tile of rows, as far as inference needs it. narrow.hpp has the plan.
#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda_pipeline_primitives.h>

#include "mma.cuh"
#include "narrow.hpp"
#include "nn/src/formulas.hpp"
#include "training.cuh"

namespace tenure::detail {

/// The functions leave it to the caller to put barriers between them.
template <bool kTrains>
class NarrowTile {
 public:
  __device__ NarrowTile(const FusedJob& job, const NarrowLayout& layout)
      : job_(job), layout_(layout) {}

  /// Starts to copy the weights, with zeros around them.
  __device__ void fetch_weights() const {
    for (int index = 0; index < job_.depth; ++index) {
      const ChainLayer& layer = job_.layers[index];
      const NarrowLayout::Layer& place = layout_.layers[index];
      const int rows = (place.bias_at - place.weights_at) / place.input_pitch;
      const auto pitch = static_cast<int>(pitch_for(layer.inputs));
      each_cell(rows, round_up(layer.inputs, NarrowLayout::kSide) / 8, [&](int row, int chunk) {
        auto* to = shared<uint4>(place.weights_at + (row * place.input_pitch)) + chunk;
        if (row < layer.outputs && chunk * 8 < pitch) {
          __pipeline_memcpy_async(to, layer.weights.narrow + (row * pitch) + (chunk * 8),
                                  sizeof(*to));
        } else {
          *to = {};
        }
      });
      if (thread() < rows) {
        const bool has_bias = layer.bias.values != nullptr && thread() < layer.outputs;
        shared<float>(place.bias_at)[thread()] = has_bias ? layer.bias.values[thread()] : 0;
      }
    }
  }

  /// Notes where the rows of a tile are in the data, for `fetch_inputs`.
  __device__ void find_rows(std::int64_t first_row) const {
    if (thread() < rows_from(first_row))
      source_rows()[thread()] = job_.source.order[first_row + thread()];
  }

  __device__ void fetch_inputs(std::int64_t first_row) const {
    const int width = job_.layers[0].inputs;
    fetch(job_.source.inputs, rows_from(first_row), width, shared<float>(layout_.arrivals_at),
          round_up(width, 4));
  }

  /// Waits for all that this thread has fetched, and rounds its part of the inputs.
  __device__ void take_inputs(std::int64_t first_row) const {
    __pipeline_commit();
    __pipeline_wait_prior(0);
    const int width = job_.layers[0].inputs;
    const int rows = rows_from(first_row);
    const NarrowLayout::Layer& place = layout_.layers[0];
    const float* arrivals = shared<float>(layout_.arrivals_at);
    std::uint32_t overflow = 0;
    each_cell(layout_.tile_rows, round_up(width, NarrowLayout::kSide) / 4, [&](int row, int chunk) {
      Floats<4> x{};
      if (row < rows && chunk * 4 < width)
        x = Floats<4>::in(arrivals + (row * round_up(width, 4)) + (chunk * 4));
      const uint2 pairs{mma::pack(x.at[0], x.at[1]), mma::pack(x.at[2], x.at[3])};
      shared<uint2>(place.inputs_at + (row * place.input_pitch))[chunk] = pairs;
      // One more than an exponent of all ones carries into the sign.
      constexpr std::uint32_t kExponents = 0x7F80'7F80;
      constexpr std::uint32_t kOnes = 0x0080'0080;
      overflow |= ((pairs.x & kExponents) + kOnes) | ((pairs.y & kExponents) + kOnes);
    });
    if (kTrains && (overflow & 0x8000'8000) != 0) raise_flag(job_.decide.state->bad_input);
  }

  /// From the layer's inputs to those of the next.
  __device__ void forward_hidden(int index) const {
    const NarrowLayout::Layer& place = layout_.layers[index];
    const int outputs_at = layout_.layers[index + 1].inputs_at;
    const Activation activation = job_.layers[index].activation;
    each_square<2>(job_.layers[index].outputs, [&](int row, int column) {
      mma::Square<2> sums = weighted_sums<2>(index, row, column);
      const unsigned corner = corner_of(row, column, place.output_pitch);
      const auto store = [&]<bool kRectifies>(Constant<kRectifies> /*rectifies*/) {
        sums.each([&](const mma::Block& block, int down, int across) {
          mma::store(corner + outputs_at + offset_of(down, across, place.output_pitch),
                     mma::pack<kRectifies>(block));
        });
      };
      if (activation == Activation::relu) {
        store(Constant<true>{});
      } else {
        activate(sums, index, corner);
        store(Constant<false>{});
      }
    });
  }

  /// From the last layer's inputs to the outputs, which stay floats.
  __device__ void forward_last() const {
    const int index = job_.depth - 1;
    const ChainLayer& layer = job_.layers[index];
    each_square<1>(layer.outputs, [&](int row, int column) {
      mma::Square<1> sums = weighted_sums<1>(index, row, column);
      if (layer.activation != Activation::linear) {
        activate(sums, index, corner_of(row, column, layout_.layers[index].output_pitch));
      }
      const mma::Block& block = sums.blocks[0][0];
#pragma unroll
      for (int pair = 0; pair < 4; ++pair) {
        float* to = outputs(row + mma::Block::row_of(pair, mma::lane())) + column +
                    mma::Block::column_of(pair, mma::lane());
        Floats<2>::in(to) = {{block.at[2 * pair], block.at[(2 * pair) + 1]}};
      }
    });
  }

  __device__ void write_outputs(std::int64_t first_row) const {
    each_cell(rows_from(first_row), job_.last().outputs, [&](int row, int column) {
      row_of<float>(job_.outputs, first_row + row)[column] = outputs(row)[column];
    });
  }

 protected:
  template <class T>
  __device__ static T* shared(int at) {
    extern __shared__ __align__(16) std::byte memory[];
    return reinterpret_cast<T*>(memory + at);
  }
  __device__ static unsigned address_of(int at) {
    return static_cast<unsigned>(__cvta_generic_to_shared(shared<void>(at)));
  }
  __device__ static int thread() { return static_cast<int>(threadIdx.x); }
  __device__ static int warp() { return thread() / kWarp; }
  __device__ static int warps() { return static_cast<int>(blockDim.x) / kWarp; }

  __device__ static int offset_of(int row, int column, int pitch) {
    return (row * pitch) + (column * 2);
  }
  /// This thread's address for a block at that place of a matrix at the start of shared memory.
  __device__ static unsigned corner_of(int row, int column, int pitch) {
    return mma::down_first(address_of(offset_of(row, column, pitch)), pitch);
  }

  [[nodiscard]] __device__ int rows_from(std::int64_t first_row) const {
    const std::int64_t left = job_.rows - first_row;
    return left < layout_.tile_rows ? static_cast<int>(left < 0 ? 0 : left) : layout_.tile_rows;
  }
  [[nodiscard]] __device__ std::int64_t* source_rows() const {
    return shared<std::int64_t>(layout_.source_rows_at);
  }
  [[nodiscard]] __device__ float* outputs(int row) const {
    return shared<float>(layout_.outputs_at) +
           (row * NarrowLayout::float_pitch_of(job_.last().outputs));
  }

  /// Shares a grid of up to 128 columns among the threads. The count of columns alone says which
  /// thread has a cell, and a thread keeps to one column.
  template <class Visit>
  __device__ static void each_cell(int rows, int columns, const Visit& visit) {
    const int shift = 32 - __clz(columns - 1);
    const int column = thread() & ((1 << shift) - 1);
    if (column >= columns) return;
#pragma unroll 2
    for (int row = thread() >> shift; row < rows; row += static_cast<int>(blockDim.x) >> shift)
      visit(row, column);
  }

  /// Shares the tile's squares of `N` by `N` blocks among the warps.
  template <int N, class Visit>
  __device__ void each_square(int columns, const Visit& visit) const {
    constexpr int kSide = N * mma::kSide;
    const int shift = __ffs(layout_.tile_rows) - 1;
#pragma unroll 1
    for (int at = warp() * kSide; (at >> shift) * kSide < columns; at += warps() * kSide) {
      visit(at & (layout_.tile_rows - 1), (at >> shift) * kSide);
    }
  }

  /// Starts to copy the noted rows, in chunks of four floats that end in zeros. The chunks are
  /// shared out as in `take_inputs`.
  __device__ void fetch(const Walk& from, int rows, int width, float* to, int pitch) const {
    const bool is_aligned = has_aligned_rows(from, width);
    each_cell(rows, round_up(width, NarrowLayout::kSide) / 4, [&](int row, int chunk) {
      const int column = chunk * 4;
      if (column >= width) return;
      const Row<const float> source = row_of<const float>(from, source_rows()[row]);
      float* first = to + (row * pitch) + column;
      if (is_aligned) {
        __pipeline_memcpy_async(first, source.data + column, sizeof(Floats<4>));
        return;
      }
#pragma unroll 1
      for (int i = 0; i < 4; ++i) {
        if (column + i < width) {
          __pipeline_memcpy_async(first + i, &source[column + i], sizeof(float));
        } else {
          first[i] = 0;
        }
      }
    });
  }

  const FusedJob& job_;
  const NarrowLayout& layout_;

 private:
  template <int N>
  [[nodiscard]] __device__ mma::Square<N> weighted_sums(int index, int row, int column) const {
    using enum mma::Sum;
    const NarrowLayout::Layer& place = layout_.layers[index];
    const float* bias = shared<float>(place.bias_at) + column;
    mma::Square<N> sums;
    sums.each([&](mma::Block& block, int /*down*/, int across) {
#pragma unroll
      for (int pair = 0; pair < 4; ++pair) {
        const auto two = Floats<2>::in(bias + across + mma::Block::column_of(pair, mma::lane()));
        block.at[2 * pair] = two.at[0];
        block.at[(2 * pair) + 1] = two.at[1];
      }
    });
    const int pitch = place.input_pitch;
    sums.add_product(
        mma::left_factor<N, along>(address_of(place.inputs_at + (row * pitch)), pitch),
        mma::right_factor<N, along>(address_of(place.weights_at + (column * pitch)), pitch),
        divide_up(job_.layers[index].inputs, mma::kSide));
    return sums;
  }

  /// In training, leaves the slopes too.
  template <int N>
  __device__ void activate(mma::Square<N>& sums, int index, unsigned corner) const {
    const NarrowLayout::Layer& place = layout_.layers[index];
    visit_formula(job_.layers[index].activation, [&]<class F>(F /*formula*/) {
      sums.each([&](mma::Block& block, int down, int across) {
        mma::Block slopes;
#pragma unroll
        for (int i = 0; i < 8; ++i) {
          slopes.at[i] = F::slope(block.at[i]);
          block.at[i] = F::value(block.at[i]);
        }
        if (kTrains)
          mma::store(corner + place.slopes_at + offset_of(down, across, place.output_pitch),
                     mma::pack(slopes));
      });
    });
  }
};

}  // namespace tenure::detail
