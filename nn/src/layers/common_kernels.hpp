// The kernels that several layers use. <tenure/internal/kernel.hpp> says what a kernel is.
#pragma once

#include <cstdint>

#include <tenure/internal/kernel.hpp>

#include "activations.hpp"
#include "runtime/matrix.hpp"

namespace tenure::detail {

/// `outputs = activation(affine.for_row(row)(input, column))`. Any of the matrices may be the same.
template <class Affine>
struct ActivateKernel {
  struct Operands {
    Affine affine;
    Matrix inputs;
    /// Optional: a place to keep these for the backward pass.
    Matrix preactivations;
    Matrix outputs;
  };

  Activation activation;
  Operands operands;

  template <class F>
  struct Cells {
    Operands all;

    TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
      return [affine = all.affine.for_row(row), x = all.inputs.row(row),
              z = all.preactivations.row(row), y = all.outputs.row(row)](std::int64_t index) {
        Chunk chunk = x.chunk(index);
        TENURE_AS_VECTOR
        for (int i = 0; i < Chunk::kSize; ++i)
          chunk.at[i] = affine(chunk.at[i], (index * Chunk::kSize) + i);
        if (z.data != nullptr) z.set_chunk(index, chunk);
        TENURE_AS_VECTOR
        for (float& cell : chunk.at) cell = F::value(cell);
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

/// Takes the gradient of an activation's outputs back to its inputs, times `factor`.
struct ActivationBackwardKernel {
  struct Operands {
    Matrix preactivations;
    Matrix from;
    Matrix to;
    float factor = 1;
  };

  Activation activation;
  Operands operands;

  template <class F>
  struct Cells : Operands {
    TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
      return [z = preactivations.row(row), dy = from.row(row), dz = to.row(row),
              scale = factor](std::int64_t index) {
        const Chunk own = z.chunk(index);
        Chunk chunk = dy.chunk(index);
        TENURE_AS_VECTOR
        for (int i = 0; i < Chunk::kSize; ++i) chunk.at[i] *= scale * F::derivative(own.at[i]);
        dz.set_chunk(index, chunk);
      };
    }
  };

  void run(const auto& loop) const {
    visit_formula(activation, [&]<class F>(F /*formula*/) {
      loop(operands.preactivations.chunks(), Cells<F>{operands});
    });
  }
};
TENURE_KERNEL(ActivationBackwardKernel);

/// Copies, or adds, a multiple of one matrix to another.
struct BlendKernel {
  Matrix from;
  Matrix to;
  bool adds = false;
  float factor = 1;
  /// Optional: a column with a factor for each row, which replaces `factor`.
  Matrix row_factors;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [x = from.row(row), y = to.row(row), keeps = adds,
            scale = row_factors ? row_factors.row(row)[0] : factor](std::int64_t column) {
      y.set(column, keeps ? y[column] + (scale * x[column]) : scale * x[column]);
    };
  }
  void run(const auto& loop) const { loop(to.grid(), *this); }
};
TENURE_KERNEL(BlendKernel);

}  // namespace tenure::detail
