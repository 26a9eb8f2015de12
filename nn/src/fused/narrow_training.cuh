// The rest of a block's work in a step: the loss, the backward pass, and its sums over all its
// tiles.
#pragma once

#include "narrow_tile.cuh"

namespace tenure::detail {

/// Which weights a patch is of.
struct Patch {
  int layer = 0;
  int first_output;
  int first_input;

  __device__ Patch(const FusedJob& job, const NarrowLayout& layout, int index) {
    while (layer + 1 < job.depth && layout.layers[layer + 1].first_patch <= index) ++layer;
    const int across = divide_up(job.layers[layer].inputs, NarrowLayout::kSide);
    const int within = index - layout.layers[layer].first_patch;
    first_output = within / across * NarrowLayout::kSide;
    first_input = within % across * NarrowLayout::kSide;
  }
};

/// In device memory, a patch is eight parts, which hold two pairs of each thread in turn.
template <class Visit>
__device__ void each_part(mma::Square<2>& patch, float* memory, const Visit& visit) {
#pragma unroll
  for (int part = 0; part < 8; ++part) {
    visit(patch.blocks[part / 4][part / 2 % 2].at + (part % 2 * 4),
          Floats<4>::in(memory + (((part * kWarp) + mma::lane()) * 4)));
  }
}

struct PatchCell {
  int output;
  int input;

  /// Of the float at this index of a patch in device memory.
  __device__ static PatchCell at(int index) {
    const int part = index / (4 * kWarp);
    const int lane = index / 4 % kWarp;
    const int pair = (part % 2 * 2) + (index / 2 % 2);
    return {(part / 4 * mma::kSide) + mma::Block::row_of(pair, lane),
            (part / 2 % 2 * mma::kSide) + mma::Block::column_of(pair, lane) + (index % 2)};
  }
};

class NarrowTrainingTile : public NarrowTile<true> {
 public:
  __device__ NarrowTrainingTile(const FusedJob& job, const NarrowLayout& layout, float* partials)
      : NarrowTile(job, layout), partials_(partials) {
    for (int index = thread(); index < layout.patches; index += static_cast<int>(blockDim.x)) {
      const Patch patch(job, layout, index);
      const NarrowLayout::Layer& place = layout.layers[patch.layer];
      shared<Factors>(layout.patch_table_at)[index] = {
          address_of(place.slopes_at + (2 * patch.first_output)), place.output_pitch,
          address_of(place.inputs_at + (2 * patch.first_input)), place.input_pitch};
    }
    each_cell(job.depth, NarrowLayout::kMaxWidth,
              [&](int index, int column) { bias_sums(index)[column] = 0; });
  }

  /// After `find_rows`. The load has until `fetch_targets` to arrive.
  __device__ void read_label(std::int64_t first_row) {
    if (job_.source.labels.data != nullptr && thread() < rows_from(first_row)) {
      label_ = job_.source.labels[source_rows()[thread()]];
    }
  }

  __device__ void fetch_targets(std::int64_t first_row) const {
    const BatchSource& source = job_.source;
    const int width = job_.last().outputs;
    if (source.labels.data == nullptr) {
      fetch(source.targets, rows_from(first_row), width, shared<float>(layout_.targets_at),
            NarrowLayout::float_pitch_of(width));
    } else if (thread() < rows_from(first_row)) {
      shared<int>(layout_.labels_at)[thread()] =
          static_cast<int>(source.checked(label_, source_rows()[thread()]));
    }
  }

  /// From the outputs to the gradient of the last layer's sums. Rows beyond the batch get zeros.
  __device__ void apply_loss(std::int64_t first_row) {
    const ChainLayer& layer = job_.last();
    const NarrowLayout::Layer& place = layout_.layers[job_.depth - 1];
    const int shift = __clz(layout_.tile_rows) - __clz(static_cast<int>(blockDim.x));
    const Team team{1 << shift};
    const int row = thread() >> shift;
    const bool is_real = row < rows_from(first_row);
    const float* floats =
        shared<float>(layout_.targets_at) + (row * NarrowLayout::float_pitch_of(layer.outputs));
    const bool has_labels = job_.source.labels.data != nullptr;
    const RowTargets targets{{has_labels ? nullptr : floats, 1},
                             has_labels ? shared<int>(layout_.labels_at)[row] : 0,
                             layer.outputs};

    auto* gradient = shared<__nv_bfloat16>(place.slopes_at + (row * place.output_pitch));
    const bool has_slopes = layer.activation != Activation::linear;
    const float loss =
        row_loss(job_.loss, team, outputs(row), targets, [&](int column, float slope) {
          if (has_slopes) slope *= __bfloat162float(gradient[column]);
          gradient[column] = __float2bfloat16(is_real ? slope : 0);
        });
    for (int column = layer.outputs + team.rank(); column < round_up(layer.outputs, mma::kSide);
         column += team.size) {
      gradient[column] = __float2bfloat16(0);
    }
    if (is_real) loss_ += loss;
  }

  /// From the gradient of a layer's sums to that of the layer before.
  __device__ void backward(int index) const {
    using enum mma::Sum;
    const NarrowLayout::Layer& place = layout_.layers[index];
    const int slopes_at = layout_.layers[index - 1].slopes_at;
    const bool is_relu = job_.layers[index - 1].activation == Activation::relu;
    each_square<2>(job_.layers[index].inputs, [&](int row, int column) {
      mma::Square<2> sums{};
      sums.add_product(
          mma::left_factor<2, along>(address_of(place.slopes_at + (row * place.output_pitch)),
                                     place.output_pitch),
          mma::right_factor<2, down>(address_of(place.weights_at + (2 * column)),
                                     place.input_pitch),
          divide_up(job_.layers[index].outputs, mma::kSide));
      const unsigned corner = corner_of(row, column, place.input_pitch);
      const auto finish = [&]<bool kIsRelu>(Constant<kIsRelu> /*is_relu*/) {
        mma::Packed factors[2][2];
        sums.each([&](const mma::Block& /*block*/, int rows, int columns) {
          factors[rows / mma::kSide][columns / mma::kSide] =
              mma::load(corner + (kIsRelu ? place.inputs_at : slopes_at) +
                        offset_of(rows, columns, place.input_pitch));
        });
        sums.each([&](const mma::Block& block, int rows, int columns) {
          mma::store(corner + slopes_at + offset_of(rows, columns, place.input_pitch),
                     mma::times<kIsRelu>(mma::pack(block),
                                         factors[rows / mma::kSide][columns / mma::kSide]));
        });
      };
      is_relu ? finish(Constant<true>{}) : finish(Constant<false>{});
    });
  }

  /// Adds the tile's share to the gradients of all parameters.
  __device__ void add_gradients(bool is_first_tile) {
#pragma unroll
    for (int held = 0; held < NarrowLayout::kPatchesPerWarp; ++held) {
      if (patch_of(held) < layout_.patches) add_to(patches_[held], patch_of(held));
    }
#pragma unroll 1
    for (int index = patch_of(NarrowLayout::kPatchesPerWarp); index < layout_.patches;
         index += warps()) {
      mma::Square<2> patch{};
      if (!is_first_tile) {
        each_part(patch, memory_of(index), [](float* own, Floats<4> stored) {
          for (int i = 0; i < 4; ++i) own[i] = stored.at[i];
        });
      }
      add_to(patch, index);
      write(patch, index);
    }
    add_bias_gradients();
  }

  [[nodiscard]] __device__ double loss() const { return loss_; }

  /// Shared memory that is free after the last tile.
  [[nodiscard]] __device__ double* spare() const { return shared<double>(layout_.outputs_at); }

  __device__ void write_gradients() {
#pragma unroll
    for (int held = 0; held < NarrowLayout::kPatchesPerWarp; ++held) {
      if (patch_of(held) < layout_.patches) write(patches_[held], patch_of(held));
    }
    each_cell(job_.depth, NarrowLayout::kMaxWidth, [&](int index, int column) {
      memory_of(layout_.patches)[(index * NarrowLayout::kMaxWidth) + column] =
          bias_sums(index)[column];
    });
  }

 private:
  struct alignas(16) Factors {
    unsigned gradient;
    int gradient_pitch;
    unsigned inputs;
    int input_pitch;
  };

  __device__ static int patch_of(int held) { return (held * warps()) + warp(); }
  [[nodiscard]] __device__ float* memory_of(int patch) const {
    return partials_ + (patch * NarrowLayout::kPatchSize);
  }
  [[nodiscard]] __device__ float* bias_sums(int layer) const {
    return shared<float>(layout_.bias_sums_at) + (layer * NarrowLayout::kMaxWidth);
  }

  __device__ void add_to(mma::Square<2>& patch, int index) const {
    using enum mma::Sum;
    const Factors factors = shared<Factors>(layout_.patch_table_at)[index];
    patch.add_product(mma::left_factor<2, down>(factors.gradient, factors.gradient_pitch),
                      mma::right_factor<2, down>(factors.inputs, factors.input_pitch),
                      layout_.tile_rows / mma::kSide);
  }

  __device__ void write(mma::Square<2>& patch, int index) const {
    each_part(patch, memory_of(index), [](const float* own, Floats<4>& stored) {
      stored = {{own[0], own[1], own[2], own[3]}};
    });
  }

  /// A column's sum is its product with ones. The last warps start, as they have the fewest
  /// patches.
  __device__ void add_bias_gradients() const {
    constexpr std::uint32_t kOnes = 0x3F80'3F80;
#pragma unroll 1
    for (int index = job_.first_trained; index < job_.depth; ++index) {
      const ChainLayer& layer = job_.layers[index];
      const NarrowLayout::Layer& place = layout_.layers[index];
      if (layer.bias.gradients == nullptr) continue;
#pragma unroll 1
      for (int column = (warps() - 1 - warp()) * mma::kSide; column < layer.outputs;
           column += warps() * mma::kSide) {
        auto gradient = mma::left_factor<1, mma::Sum::down>(
            address_of(place.slopes_at + (2 * column)), place.output_pitch);
        mma::Block sums{};
#pragma unroll 2
        for (int row = 0; row < layout_.tile_rows; row += mma::kSide) {
          mma::multiply_add(sums, gradient.next().blocks[0], {{kOnes, kOnes, kOnes, kOnes}});
        }
        const int pair = mma::lane() % 4;
        if (pair < 2)
          bias_sums(index)[column + mma::Block::row_of(pair, mma::lane())] +=
              pair == 0 ? sums.at[0] : sums.at[2];
      }
    }
  }

  float* partials_;
  mma::Square<2> patches_[NarrowLayout::kPatchesPerWarp]{};
  double loss_ = 0;
  std::int64_t label_ = 0;
};

}  // namespace tenure::detail
