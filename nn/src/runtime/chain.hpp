// Element-wise work that follows a kernel's own, while its numbers are still in registers.
//
// A *source* gives those numbers, as `source(row)(index)` for each chunk. A product may be one too.
#pragma once

#include <cstdint>

#include <tenure/internal/kernel.hpp>

#include "chunks.hpp"
#include "layers/activations.hpp"
#include "layers/dropout_draws.hpp"

namespace tenure::detail {

/// Its stages come in the order of its members. Each may be absent, and so may each result.
struct Chain {
  /// `activation(frequency * (x + bias))`.
  struct Activate {
    static constexpr int kStage = 1;
    Activation activation = Activation::linear;
    const float* bias = nullptr;
    float frequency = 1;
    /// A place to keep the activation's inputs for the backward pass.
    Matrix preactivations;
    Matrix result;

    template <int N>
    TENURE_HOST_DEVICE void apply(Chunks<N>& chunks) const {
      if (bias != nullptr)
        chunks.each([own = chunk_of(bias, chunks.index)](Chunk& chunk, int) { chunk += own; });
      if (frequency != 1) chunks.each([this](Chunk& chunk, int) { chunk *= frequency; });
      chunks.store(preactivations);
      const auto take = []<class F>(F /*formula*/, Chunk& chunk) {
        chunk = map_chunks([](float z) { return F::value(z); }, chunk);
      };
      if (activation == Activation::relu) {
        chunks.each([&](Chunk& chunk, int) { take(Formula<Activation::relu>{}, chunk); });
      } else if (activation != Activation::linear) {
        chunks.each_in_turn([&](Chunk& chunk, int) {
          visit_formula(activation, [&](auto formula) { take(formula, chunk); });
        });
      }
    }
  };

  /// `factor * (x + addend)`.
  struct Add {
    static constexpr int kStage = 2;
    Matrix addend;
    float factor = 1;
    Matrix result;

    template <int N>
    TENURE_HOST_DEVICE void apply(Chunks<N>& chunks) const {
      const Chunks<N> others = chunks.of(addend);
      chunks.each([&](Chunk& chunk, int own) {
        chunk += others.at[own];
        chunk *= factor;
      });
    }
  };

  /// Serves both passes of dropout. The same key gives the same zeros, so no mask is stored.
  struct Drop {
    static constexpr int kStage = 3;
    float probability = 0;
    const std::uint64_t* key = nullptr;
    /// Where the layer's draws begin in the key's sequence, and how many each row takes.
    std::int64_t first_draw = 0;
    std::int64_t width = 0;
    Matrix result;

    template <int N>
    TENURE_HOST_DEVICE void apply(Chunks<N>& chunks) const {
      const std::uint64_t seed = *key;
      const float gain = 1 / (1 - probability);
      const std::uint32_t least = least_kept_draw(probability);
      chunks.each_in_turn([&](Chunk& chunk, int own) {
        const std::int64_t row = chunks.first_row + (own * chunks.row_step);
        const std::int64_t first = first_draw + (row * width) + (chunks.index * Chunk::kSize);
        for (int i = 0; i < Chunk::kSize; ++i)
          chunk.at[i] *= is_kept(seed, first + i, least) ? gain : 0;
      });
    }
  };

  /// Takes the gradient of an activation's outputs back to its inputs, times `factor`. With no
  /// activation, it only converts to the result's type.
  struct Derive {
    static constexpr int kStage = 4;
    Activation activation = Activation::linear;
    Matrix preactivations;
    float factor = 1;
    Matrix result;

    template <int N>
    TENURE_HOST_DEVICE void apply(Chunks<N>& chunks) const {
      if (activation == Activation::linear) return;
      Chunks<N> inputs = chunks.of(preactivations);
      const auto take = [this]<class F>(F /*formula*/, Chunk& chunk, const Chunk& own) {
        chunk = map_chunks([&](float dy, float z) { return dy * (factor * F::derivative(z)); },
                           chunk, own);
      };
      if (activation == Activation::relu) {
        chunks.each([&](Chunk& chunk, int own) {
          take(Formula<Activation::relu>{}, chunk, inputs.at[own]);
        });
        return;
      }
      chunks.each_in_turn([&](Chunk& chunk, int) {
        visit_formula(activation, [&](auto formula) { take(formula, chunk, inputs.at[0]); });
        inputs.rotate();
      });
    }
  };

  /// The source's own.
  Matrix result;
  Activate activate;
  Add add;
  Drop drop;
  Derive derive;
  /// A bit for each stage that it has.
  unsigned stages = 0;

  template <class Stage>
  [[nodiscard]] bool can_take() const {
    return stages < (1U << Stage::kStage);
  }
  /// Each of these returns the chain's own copy.
  Activate& take(const Activate& stage) { return take(activate, stage); }
  Add& take(const Add& stage) { return take(add, stage); }
  Drop& take(const Drop& stage) { return take(drop, stage); }
  Derive& take(const Derive& stage) { return take(derive, stage); }

  template <int N>
  TENURE_HOST_DEVICE void apply(Chunks<N> chunks) const {
    const auto pass = [&]<class Stage>(const Stage& stage) {
      if ((stages & (1U << Stage::kStage)) == 0) return;
      stage.apply(chunks);
      chunks.store(stage.result);
    };
    chunks.store(result);
    pass(activate);
    pass(add);
    pass(drop);
    pass(derive);
  }

 private:
  template <class Stage>
  Stage& take(Stage& own, const Stage& stage) {
    stages |= 1U << Stage::kStage;
    return own = stage;
  }
};

template <class Source>
struct ChainKernel {
  Source source;
  Grid chunks;
  Chain chain;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [this, row, own = source(row)](std::int64_t index) {
      chain.apply(Chunks<1>{.first_row = row, .index = index, .at = {own(index)}});
    };
  }
  void run(const auto& loop) const { loop(chunks, *this); }
};

struct MatrixSource {
  Matrix matrix;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [own = matrix.row(row)](std::int64_t index) { return own.chunk(index); };
  }
};
TENURE_KERNEL(ChainKernel<MatrixSource>);

}  // namespace tenure::detail
