// What layers do cell by cell. kernel.hpp says what a kernel is.
#pragma once

#include <cstdint>

#include <tenure/internal/random.hpp>

#include "activations.hpp"
#include "runtime/matrix.hpp"

namespace tenure::detail {

/// A dense layer's bias, or null.
struct Shift {
  const float* bias;

  TENURE_HOST_DEVICE float operator()(float x, std::int64_t column) const {
    return bias == nullptr ? x : x + bias[column];
  }
};

/// `outputs = activation(affine(inputs))`. Any of the matrices may be the same.
template <class Affine>
struct ActivateKernel {
  struct Operands {
    Affine affine;
    Matrix inputs;
    /// Takes what goes into the activation, if it has data.
    Matrix sums;
    Matrix outputs;
  };

  Activation activation;
  Operands operands;

  template <class F>
  struct Cells {
    Operands all;

    TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
      return [affine = all.affine, x = all.inputs.row(row), z = all.sums.row(row),
              y = all.outputs.row(row)](std::int64_t index) {
        Chunk chunk = x.chunk(index);
        TENURE_AS_VECTOR
        for (int i = 0; i < Chunk::kSize; ++i)
          chunk.at[i] = affine(chunk.at[i], (index * Chunk::kSize) + i);
        if (z.data != nullptr) z.set_chunk(index, chunk);
        TENURE_AS_VECTOR
        for (float& sum : chunk.at) sum = F::value(sum);
        y.set_chunk(index, chunk);
      };
    }
  };

  void run(const auto& loop) const {
    visit_formula(activation, [&]<class F>(F /*formula*/) {
      loop(operands.inputs.chunks(), Cells<F>{operands});
    });
  }
};

/// From the gradient of an activation's outputs, that of its `sums`.
struct ActivationBackwardKernel {
  struct Operands {
    Matrix sums;
    Matrix from;
    Matrix to;
  };

  Activation activation;
  Operands operands;

  template <class F>
  struct Cells : Operands {
    TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
      return [z = sums.row(row), dy = from.row(row), dz = to.row(row)](std::int64_t index) {
        const Chunk own = z.chunk(index);
        Chunk chunk = dy.chunk(index);
        TENURE_AS_VECTOR
        for (int i = 0; i < Chunk::kSize; ++i) chunk.at[i] *= F::derivative(own.at[i]);
        dz.set_chunk(index, chunk);
      };
    }
  };

  void run(const auto& loop) const {
    visit_formula(activation, [&]<class F>(F /*formula*/) {
      loop(operands.sums.chunks(), Cells<F>{operands});
    });
  }
};

/// Copies, or adds, a multiple of one matrix to another.
struct BlendKernel {
  Matrix from;
  Matrix to;
  bool adds = false;
  float factor = 1;
  /// If it has data, a column with a factor for each row instead.
  Matrix row_factors;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [x = from.row(row), y = to.row(row), keeps = adds,
            share = row_factors ? row_factors.row(row)[0] : factor](std::int64_t column) {
      y.set(column, keeps ? y[column] + (share * x[column]) : share * x[column]);
    };
  }
  void run(const auto& loop) const { loop(to.grid(), *this); }
};

/// Copies to rows of another length.
struct ReshapeKernel {
  Matrix from;
  Matrix to;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [this, first = row * to.columns, y = to.row(row)](std::int64_t column) {
      const std::int64_t index = first + column;
      y.set(column, from.row(index / from.columns)[index % from.columns]);
    };
  }
  void run(const auto& loop) const { loop(to.grid(), *this); }
};

/// A `Scaling` or, with only the factors, its backward pass.
struct ScalingKernel {
  Matrix from;
  Matrix to;
  const float* factors;
  const float* centers = nullptr;
  const float* offsets = nullptr;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [this, x = from.row(row), y = to.row(row)](std::int64_t column) {
      y.set(column, centers == nullptr
                        ? x[column] * factors[column]
                        : ((x[column] - centers[column]) * factors[column]) + offsets[column]);
    };
  }
  void run(const auto& loop) const { loop(to.grid(), *this); }
};

/// Serves both passes. The same key gives the same zeros, so no mask is stored.
struct DropoutKernel {
  Matrix from;
  Matrix to;
  float probability;
  const std::uint64_t* key;
  /// Where this layer's draws begin in the key's sequence.
  std::int64_t first_draw;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [x = from.row(row), y = to.row(row), seed = *key, chance = probability,
            gain = 1 / (1 - probability),
            first = first_draw + (row * to.columns)](std::int64_t column) {
      y.set(column, x[column] * (random_unit<float>(seed, first + column) < chance ? 0 : gain));
    };
  }
  void run(const auto& loop) const { loop(to.grid(), *this); }
};

}  // namespace tenure::detail
