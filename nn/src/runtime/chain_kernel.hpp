// Applies a `Chain`. A *source* gives it its numbers, as `source(row)(index)` for each chunk.
#pragma once

#include <cstdint>

#include <tenure/internal/kernel.hpp>

#include "chunks.hpp"
#include "layers/activations.hpp"
#include "layers/dropout_draws.hpp"
#include "objectives/all.hpp"
#include "program.hpp"

namespace tenure::detail {

template <int N>
TENURE_INLINE void apply(const Chain::Activate& stage, const ChunkPlaces<N>& places,
                         Chunks<N>& chunks) {
  if (stage.bias != nullptr)
    chunks.each([bias = chunk_of(stage.bias, places.index)](Chunk& chunk, int) { chunk += bias; });
  if (stage.frequency != 1) chunks.each([&](Chunk& chunk, int) { chunk *= stage.frequency; });
  chunks.store(stage.preactivations, places);
  const auto activate = []<class F>(F /*formula*/, Chunk& chunk) {
    TENURE_AS_VECTOR
    for (float& cell : chunk.at) cell = F::value(cell);
  };
  if (stage.activation == Activation::relu) {
    chunks.each([&](Chunk& chunk, int) { activate(Formula<Activation::relu>{}, chunk); });
  } else if (stage.activation != Activation::linear) {
    chunks.each_in_turn(places, [&](Chunk& chunk, int) {
      visit_formula(stage.activation, [&](auto formula) { activate(formula, chunk); });
    });
  }
}

template <int N>
TENURE_INLINE void apply(const Chain::Add& stage, const ChunkPlaces<N>& places, Chunks<N>& chunks) {
  Chunks<N> others;
  others.load(stage.addend, places);
  chunks.each([&](Chunk& chunk, int own) {
    chunk += others.at[own];
    chunk *= stage.factor;
  });
}

template <int N>
TENURE_INLINE void apply(const Chain::Drop& stage, const ChunkPlaces<N>& places,
                         Chunks<N>& chunks) {
  const std::uint64_t key = *stage.key;
  const float gain = 1 / (1 - stage.probability);
  const std::uint32_t least = least_kept_draw(stage.probability);
  chunks.each_in_turn(places, [&](Chunk& chunk, int own) {
    const std::int64_t first =
        stage.first_draw + (places.row(own) * stage.width) + (places.index * Chunk::kSize);
    TENURE_UNROLL
    for (int i = 0; i < Chunk::kSize; ++i)
      chunk.at[i] *= gain * static_cast<float>(is_kept(key, first + i, least));
  });
}

template <int N>
TENURE_INLINE void apply(const Chain::Loss& stage, const ChunkPlaces<N>& places,
                         Chunks<N>& chunks) {
  Chunks<N> targets;
  targets.load(stage.targets, places);
  const auto inside = static_cast<int>(stage.targets.columns - (places.index * Chunk::kSize));
  chunks.each_in_turn(places, [&](Chunk& chunk, int own) {
    float sum = 0;
    visit_loss_formula(stage.loss, [&]<class F>(F /*formula*/) {
      TENURE_UNROLL
      for (int i = 0; i < Chunk::kSize; ++i) {
        const auto term = F::at(chunk.at[i], targets.at[0].at[i], stage.loss.parameter);
        sum += i < inside ? term.loss * stage.loss.scale : 0;
        chunk.at[i] = term.derivative * stage.loss.scale;
      }
    });
    stage.terms[(places.row(own) * stage.targets.chunks().columns) + places.index] = sum;
    targets.rotate();
  });
}

template <int N>
TENURE_INLINE void apply(const Chain::Derive& stage, const ChunkPlaces<N>& places,
                         Chunks<N>& chunks) {
  if (stage.activation == Activation::linear) return;
  Chunks<N> inputs;
  inputs.load(stage.preactivations, places);
  const auto derive = [&]<class F>(F /*formula*/, Chunk& chunk, Chunk slopes) {
    TENURE_AS_VECTOR
    for (float& cell : slopes.at) cell = F::derivative(cell);
    slopes *= stage.factor;
    chunk = map_chunks([](float dy, float slope) { return dy * slope; }, chunk, slopes);
  };
  if (stage.activation == Activation::relu) {
    chunks.each(
        [&](Chunk& chunk, int own) { derive(Formula<Activation::relu>{}, chunk, inputs.at[own]); });
    return;
  }
  chunks.each_in_turn(places, [&](Chunk& chunk, int) {
    visit_formula(stage.activation, [&](auto formula) { derive(formula, chunk, inputs.at[0]); });
    inputs.rotate();
  });
}

template <int N>
TENURE_INLINE void apply(const Chain& chain, const ChunkPlaces<N>& places, Chunks<N>& chunks) {
  const auto pass = [&]<class Stage>(const Stage& stage) {
    if ((chain.stages & Stage::kBit) == 0) return;
    apply(stage, places, chunks);
    chunks.store(stage.result, places);
  };
  chunks.store(chain.result, places);
  pass(chain.activate);
  pass(chain.add);
  pass(chain.drop);
  pass(chain.loss);
  pass(chain.derive);
}

template <class Source>
struct ChainKernel {
  Source source;
  Grid chunks;
  Chain chain;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [this, row, own = source(row)](std::int64_t index) {
      Chunks<1> numbers{{own(index)}};
      apply(chain, ChunkPlaces<1>{row, index}, numbers);
    };
  }
  void run(const auto& loop) const { loop(chunks, *this); }
};

/// Adds a launch that begins a chain with a source's numbers, which are `result`.
template <class Source>
void add_source(Program& program, const Source& source, const Matrix& result) {
  program.begin_chain(
      result, [source, chunks = result.chunks()](const Chain& chain, const Stream& stream) {
        launch(ChainKernel<Source>{source, chunks, chain}, stream, Subnormals::flushed);
      });
}

struct MatrixSource {
  Matrix matrix;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [own = matrix.row(row)](std::int64_t index) { return own.chunk(index); };
  }
};
TENURE_KERNEL(ChainKernel<MatrixSource>);

}  // namespace tenure::detail
