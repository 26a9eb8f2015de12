// The kernels that only second derivatives need. Each goes backward if it has a `gradient`.
#pragma once

#include <cmath>
#include <cstdint>

#include "dual_recorder.hpp"

namespace tenure::detail {

struct DualAffineKernel {
  DualAffine affine;
  DualMatrix inputs;
  /// The outputs, or the inputs' gradient.
  DualMatrix result;
  DualMatrix gradient;
  /// Unless absent, these get the terms of those vectors' gradients.
  Matrix scale_terms;
  Matrix bias_terms;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [this, row](std::int64_t column) {
      const auto own = [column](const float* vector, float otherwise) {
        return vector != nullptr ? vector[column] : otherwise;
      };
      const float inverse =
          affine.variances != nullptr ? inverse_root(affine.variances[column] + affine.epsilon) : 1;
      const float scale = own(affine.scale.values.floats(), 1);
      const DualFloat normal = (inputs.get(row, column) - own(affine.centers, 0)) * inverse;
      const DualFloat z =
          ((normal * scale) + own(affine.bias.values.floats(), 0)) * affine.frequency;
      DualFloat value;
      DualFloat slope;
      visit_formula(affine.activation, [&]<class F>(F /*formula*/) {
        value = {F::value(z.value), F::derivative(z.value) * z.tangent};
        slope = {F::derivative(z.value), F::curvature(z.value) * z.tangent};
      });
      if (!gradient.value) {
        result.set(row, column, value);
        return;
      }
      const DualFloat of_sum = gradient.get(row, column) * slope * affine.frequency;
      result.set(row, column, of_sum * (scale * inverse));
      if (scale_terms) scale_terms.floats(row)[column] = (of_sum * normal).tangent;
      if (bias_terms) bias_terms.floats(row)[column] = of_sum.tangent;
    };
  }
  void run(const auto& loop) const { loop(inputs.grid(), *this); }
};
TENURE_KERNEL(DualAffineKernel);

/// A thread for each row. `LayerNormBackward` has the formula of the gradient.
struct DualStandardiseKernel {
  float epsilon;
  DualMatrix inputs;
  DualMatrix result;
  DualMatrix gradient;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [this, row](std::int64_t /*column*/) {
      const std::int64_t width = inputs.value.columns;
      const auto mean_of = [width](const auto& term) {
        DualFloat sum;
        for (std::int64_t column = 0; column < width; ++column) sum = sum + term(column);
        return sum * (1 / static_cast<float>(width));
      };
      // From the first input, so that a large mean costs no digits.
      const auto moved = [&](std::int64_t i) { return inputs.get(row, i) - inputs.get(row, 0); };
      const DualFloat mean = mean_of(moved);
      const DualFloat variance =
          mean_of([&](std::int64_t i) { return (moved(i) - mean) * (moved(i) - mean); });
      const float root = inverse_root(variance.value + epsilon);
      const DualFloat inverse{root, -0.5F * root * root * root * variance.tangent};
      const auto z = [&](std::int64_t i) { return (moved(i) - mean) * inverse; };
      if (!gradient.value) {
        for (std::int64_t i = 0; i < width; ++i) result.set(row, i, z(i));
        return;
      }
      const DualFloat of_g = mean_of([&](std::int64_t i) { return gradient.get(row, i); });
      const DualFloat of_gz = mean_of([&](std::int64_t i) { return gradient.get(row, i) * z(i); });
      for (std::int64_t i = 0; i < width; ++i)
        result.set(row, i, (gradient.get(row, i) - of_g - (of_gz * z(i))) * inverse);
    };
  }
  void run(const auto& loop) const {
    loop(Grid{inputs.value.rows, 1, inputs.value.columns}, *this);
  }
};
TENURE_KERNEL(DualStandardiseKernel);

/// One branch's part in a filter, with a thread for each row. Forward, it adds to the `outputs`.
struct DualFilterKernel {
  DualMatrix logits;
  std::int64_t index;
  DualMatrix branch;
  DualMatrix outputs;
  DualMatrix gradient;
  DualMatrix branch_gradient;
  DualMatrix logits_gradient;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [this, row](std::int64_t /*column*/) {
      const DualFloat gate = gate_of(row);
      DualFloat of_gate;
      for (std::int64_t i = 0; i < branch.value.columns; ++i) {
        if (gradient.value) {
          branch_gradient.set(row, i, gate * gradient.get(row, i));
          of_gate = of_gate + (gradient.get(row, i) * (branch.get(row, i) - outputs.get(row, i)));
        } else {
          outputs.set(
              row, i,
              (index == 0 ? DualFloat{} : outputs.get(row, i)) + (gate * branch.get(row, i)));
        }
      }
      if (gradient.value) logits_gradient.set(row, index, gate * of_gate);
    };
  }
  void run(const auto& loop) const {
    loop(Grid{branch.value.rows, 1, branch.value.columns}, *this);
  }

 private:
  [[nodiscard]] TENURE_HOST_DEVICE DualFloat gate_of(std::int64_t row) const {
    const DualFloat own = logits.get(row, index);
    float largest = own.value;
    for (std::int64_t i = 0; i < logits.value.columns; ++i)
      largest = std::fmax(largest, logits.get(row, i).value);
    DualFloat sum;
    for (std::int64_t i = 0; i < logits.value.columns; ++i) {
      const DualFloat logit = logits.get(row, i);
      sum = sum + (DualFloat{1, logit.tangent} * std::exp(logit.value - largest));
    }
    return DualFloat{1, own.tangent - (sum.tangent / sum.value)} *
           (std::exp(own.value - largest) / sum.value);
  }
};
TENURE_KERNEL(DualFilterKernel);

}  // namespace tenure::detail
