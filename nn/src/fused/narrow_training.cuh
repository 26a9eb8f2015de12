// What training adds to a block's work: the loss, the backward pass, and accumulating the parameter
// gradients over all of the block's tiles of rows.
#pragma once

#include "narrow_gradient_tile.cuh"
#include "narrow_tile.cuh"

namespace tenure::detail {

template <NarrowShape kShape>
class NarrowTrainingTile : public NarrowTile<kShape, true> {
  using Tile = NarrowTile<kShape, true>;
  using Tile::address_of, Tile::offset_of, Tile::thread, Tile::warp, Tile::own_row;
  using Tile::job_, Tile::layout_;
  using Tile::kPitch, Tile::kRows, Tile::kThreads, Tile::kWarps;

 public:
  __device__ NarrowTrainingTile(const FusedJob& job, const NarrowLayout& layout, float* partials)
      : Tile(job, layout), partials_(partials) {}

  /// Tabulates the operands of each gradient tile, and zeroes the bias gradients.
  __device__ void init_gradients() const {
#pragma unroll 1
    for (int index = thread(); index < layout_.gradient_tiles; index += kThreads) {
      const GradientTile gradient_tile(job_, layout_, index);
      const NarrowLayout::Layer& place = layout_.layers[gradient_tile.layer];
      table()[index] = {
          address_of(place.derivatives_at + (2 * gradient_tile.first_output)), place.output_pitch,
          address_of(place.inputs_at + (2 * gradient_tile.first_input)), place.input_pitch};
    }
    each_bias_sum([this](int at) { bias_sums()[at] = 0; });
  }

  /// Starts to copy this team's row of the tile, with its targets.
  __device__ void fetch_row(std::int64_t tile_row) {
    const std::int64_t source_row = Tile::fetch_inputs(tile_row);
    if (source_row < 0) return;
    if (job_.source.labels.data != nullptr) {
      label_ = job_.source.labels[source_row];
    } else {
      Tile::fetch(job_.source.targets, source_row, layout_.outputs, layout_.arriving_targets_at);
    }
  }

  /// Computes the loss, and the gradient of the last layer's pre-activations. Rows beyond the batch
  /// get zeros.
  __device__ void apply_loss(std::int64_t tile_row) {
    const BatchSource& source = job_.source;
    const bool is_real = Tile::has_row(tile_row);
    LastRow row{*this, static_cast<int>(label_)};
    if (source.labels.data != nullptr && is_real && (label_ < 0 || label_ >= source.classes))
        [[unlikely]] {
      row.label = static_cast<int>(source.checked(label_, source.order[tile_row + own_row()]));
    }
    const float loss = row_loss<4>(job_.loss, {Tile::kTeam}, is_real ? layout_.outputs : 0,
                                   layout_.padded_outputs, row);
    if (is_real) loss_ += loss;
  }

  /// Backpropagates to the earlier layers' pre-activations, with a barrier after each layer.
  __device__ void backward() const {
    int index = job_.depth - 1;
    if (index <= job_.first_trained) return;
    typename Tile::HiddenAccumulator accumulator{};
    accumulator.template add_mma<mma::kSide>(gradient(layout_.last, layout_.last.output_pitch),
                                             weights(layout_.last), layout_.padded_outputs);
    finish_backward(accumulator, index);
#pragma unroll 1
    while (--index > job_.first_trained) {
      const NarrowLayout::Layer& place = layout_.layers[index];
      accumulator = {};
      accumulator.template add_mma<kShape.width>(gradient(place, kPitch), weights(place));
      finish_backward(accumulator, index);
    }
  }

  /// Adds the tile's share to the gradients of all parameters.
  __device__ void add_gradients(bool is_first_tile) {
#pragma unroll
    for (int slot = 0; slot < NarrowLayout::kGradientTilesPerWarp; ++slot) {
      if (gradient_tile_index(slot) < layout_.gradient_tiles)
        add_to(gradient_tiles_[slot], gradient_tile_index(slot));
    }
#pragma unroll 1
    for (int index = gradient_tile_index(NarrowLayout::kGradientTilesPerWarp);
         index < layout_.gradient_tiles; index += kWarps) {
      GradientAccumulator gradient_tile{};
      if (!is_first_tile) {
        each_float4(gradient_tile, memory_of(index), [](float* own, Floats<4> stored) {
          for (int i = 0; i < 4; ++i) own[i] = stored.at[i];
        });
      }
      add_to(gradient_tile, index);
      write(gradient_tile, index);
    }
    if (layout_.has_bias_gradients) add_bias_gradients();
  }

  [[nodiscard]] __device__ double loss() const { return loss_; }
  /// Shared memory that is free after the last tile.
  [[nodiscard]] __device__ double* spare() const {
    return Tile::template shared<double>(layout_.outputs_at);
  }

  __device__ void write_gradients() {
#pragma unroll
    for (int slot = 0; slot < NarrowLayout::kGradientTilesPerWarp; ++slot) {
      if (gradient_tile_index(slot) < layout_.gradient_tiles)
        write(gradient_tiles_[slot], gradient_tile_index(slot));
    }
    each_bias_sum([this](int at) { memory_of(layout_.gradient_tiles)[at] = bias_sums()[at]; });
  }

 private:
  /// The shared-memory addresses and pitches of the two operands of a gradient tile's GEMM.
  struct alignas(16) Operands {
    unsigned gradient;
    int gradient_pitch;
    unsigned inputs;
    int input_pitch;
  };

  /// One row of the last layer, as `row_loss` reads and writes it.
  struct LastRow {
    const NarrowTrainingTile& tile;
    int label;

    [[nodiscard]] __device__ Floats<4> outputs(int column) const {
      return Floats<4>::in(tile.outputs(own_row()) + column);
    }
    [[nodiscard]] __device__ Floats<4> targets(int column) const {
      if (tile.job_.source.labels.data == nullptr)
        return Tile::arrived(tile.layout_.arriving_targets_at, column);
      Floats<4> hot;
      for (int i = 0; i < 4; ++i) hot.at[i] = one_hot(label, column + i, tile.layout_.outputs);
      return hot;
    }
    __device__ void store(int column, const Floats<4>& derivatives) const {
      const NarrowLayout::Layer& place = tile.layout_.last;
      uint2& cells = *Tile::template shared<uint2>(
          place.derivatives_at + offset_of(own_row(), column, place.output_pitch));
      uint2 pairs{mma::pack(derivatives.at[0], derivatives.at[1]),
                  mma::pack(derivatives.at[2], derivatives.at[3])};
      if (tile.job_.last().activation != Activation::linear)
        pairs = {mma::times(pairs.x, cells.x), mma::times(pairs.y, cells.y)};
      cells = pairs;
    }
  };

  __device__ static auto gradient(const NarrowLayout::Layer& place, int pitch) {
    return mma::left_operand<Tile::kBlocksDown, mma::Sum::along>(
        address_of(place.derivatives_at + (Tile::first_row() * pitch)), pitch);
  }
  __device__ static auto weights(const NarrowLayout::Layer& place) {
    return mma::right_operand<2, mma::Sum::down>(
        address_of(place.weights_at + (2 * Tile::first_column())), kPitch);
  }

  /// Multiplies the gradient of a layer's inputs by the derivative of the activation before it. For
  /// ReLU, that derivative is recomputed from the saved activations.
  __device__ void finish_backward(typename Tile::HiddenAccumulator& accumulator, int index) const {
    const int derivatives_at = layout_.layers[index - 1].derivatives_at;
    const bool is_relu = job_.layers[index - 1].activation == Activation::relu;
    const int saved_at = is_relu ? layout_.layers[index].inputs_at : derivatives_at;
    mma::Packed saved[Tile::kBlocksDown][2];
    accumulator.each([&](const mma::Block& /*block*/, int down, int across) {
      saved[down / mma::kSide][across / mma::kSide] =
          mma::load(Tile::block_in(saved_at, down, across));
    });
    accumulator.each([&](const mma::Block& block, int down, int across) {
      mma::Packed result = mma::pack(block);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const std::uint32_t pair = saved[down / mma::kSide][across / mma::kSide].pairs[i];
        result.pairs[i] = mma::times(result.pairs[i], is_relu ? mma::is_positive(pair) : pair);
      }
      mma::store(Tile::block_in(derivatives_at, down, across), result);
    });
    __syncthreads();
  }

  __device__ static int gradient_tile_index(int slot) { return (slot * kWarps) + warp(); }
  [[nodiscard]] __device__ float* memory_of(int index) const {
    return row_at(partials_, index, NarrowLayout::kGradientTileSize);
  }
  [[nodiscard]] __device__ Operands* table() const {
    return Tile::template shared<Operands>(layout_.gradient_table_at);
  }
  [[nodiscard]] __device__ float* bias_sums() const {
    return Tile::template shared<float>(layout_.bias_sums_at);
  }

  template <class Visit>
  __device__ void each_bias_sum(const Visit& visit) const {
#pragma unroll 1
    for (int at = thread(); at < job_.depth * NarrowLayout::kMaxWidth; at += kThreads) visit(at);
  }

  __device__ void add_to(GradientAccumulator& gradient_tile, int index) const {
    using enum mma::Sum;
    const Operands operands = table()[index];
    gradient_tile.add_mma<kRows>(
        mma::left_operand<2, down>(operands.gradient, operands.gradient_pitch),
        mma::right_operand<2, down>(operands.inputs, operands.input_pitch));
  }

  __device__ void write(GradientAccumulator& gradient_tile, int index) const {
    each_float4(gradient_tile, memory_of(index), [](const float* own, Floats<4>& stored) {
      stored = {{own[0], own[1], own[2], own[3]}};
    });
  }

  /// A bias gradient is a column sum, computed as a GEMM with a matrix of ones.
  __device__ void add_bias_gradients() const {
#pragma unroll 1
    for (int index = job_.first_trained; index < job_.depth; ++index) {
      const NarrowLayout::Layer& place = layout_.layers[index];
#pragma unroll 1
      for (int column = warp() * mma::kSide; column < job_.layers[index].outputs;
           column += kWarps * mma::kSide) {
        mma::Accumulator<1, 1> accumulator{};
        accumulator.add_mma<kRows>(
            mma::left_operand<1, mma::Sum::down>(address_of(place.derivatives_at + (2 * column)),
                                                 place.output_pitch),
            mma::Ones{});
        const mma::Block& block = accumulator.blocks[0][0];
        const int pair = mma::lane() % 4;
        float* own = bias_sums() + (index * NarrowLayout::kMaxWidth) + column +
                     mma::Block::row_of(pair, mma::lane());
        if (pair < 2) *own += pair == 0 ? block.at[0] : block.at[2];
      }
    }
  }

  float* partials_;
  GradientAccumulator gradient_tiles_[NarrowLayout::kGradientTilesPerWarp]{};
  double loss_ = 0;
  std::int64_t label_ = 0;
};

}  // namespace tenure::detail
