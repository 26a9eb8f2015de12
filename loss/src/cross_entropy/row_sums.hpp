// The running sums of an online softmax over a row's logits z, with the maximum m and targets t:
//
//     rest = sum(exp(z_j - m)) - 1        gaps = sum(t_j (m - z_j))        mass = sum(t_j)
//
// The largest term of the first sum is exactly 1, and is left out of it. So the small terms are not
// rounded away, and a confident row's tiny loss and gradient keep their precision.
//
// `add` accumulates a pack, and `merge` the sums over other columns. Both rescale when m rises.
#pragma once

#include <cstdint>
#include <limits>

#include "pack.hpp"

namespace tenure::detail {

template <class Real>
struct SoftmaxSums {
  /// Finite, so that a logit of minus infinity gives a term of 0, and never inf - inf.
  Real max = std::numeric_limits<Real>::lowest();
  Real rest = -1;

  template <int N>
  TENURE_INLINE void add(const Pack<Real, N>& logits) {
    if constexpr (N == 1) {
      merge({logits[0], 0});
    } else {
      // The smaller of each logit and the running maximum is a term of `rest`.
      const Real before = max;
      Pack<Real, N> non_maxima;
      TENURE_UNROLL
      for (int k = 0; k < N; ++k) {
        non_maxima.values[k] = smaller(max, logits[k]);
        max = larger(max, logits[k]);
      }
      const auto terms = Pack<Real, N>::of([&](int k) { return quick_exp(non_maxima[k] - max); });
      rest = (rest * quick_exp(before - max)) + terms.sum();
    }
  }

  TENURE_INLINE void merge(const SoftmaxSums& other) {
    const bool rises = other.max > max;
    const Real lower = 1 + (rises ? rest : other.rest);
    rest = (rises ? other.rest : rest) + (lower * quick_exp(-std::fabs(other.max - max)));
    max = larger(max, other.max);
  }
};

/// Adds the sums for soft or smoothed targets, and the argmax that tells if a row is correct.
template <class Real>
struct FullSums : SoftmaxSums<Real> {
  static constexpr std::int64_t kNoClass = std::numeric_limits<std::int64_t>::max();

  Real gaps = 0;
  Real mass = 0;
  /// The first class with the largest logit.
  std::int64_t predicted = kNoClass;
  Real top_probability = std::numeric_limits<Real>::lowest();

  /// Call this after `add` on the same logits. `before` is the value of `max` before that `add`.
  template <int N>
  TENURE_INLINE void add_targets(const Pack<Real, N>& logits, const Pack<Real, N>& targets,
                                 Real before) {
    Real more = weighted(mass, this->max - before);
    TENURE_UNROLL
    for (int k = 0; k < N; ++k) {
      if (targets[k] != 0) more += targets[k] * (this->max - logits[k]);
    }
    gaps += more;
    mass += targets.sum();
  }

  TENURE_INLINE void merge(const FullSums& other) {
    const bool rises = other.max > this->max;
    if (rises || (other.max == this->max && other.predicted < predicted))
      predicted = other.predicted;
    top_probability = larger(top_probability, other.top_probability);
    gaps += other.gaps + weighted(rises ? mass : other.mass, std::fabs(other.max - this->max));
    mass += other.mass;
    SoftmaxSums<Real>::merge(other);
  }
};

}  // namespace tenure::detail
