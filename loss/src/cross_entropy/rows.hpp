// Cross-entropy on one row, for every back end and kernel. They differ only in how threads split
// the row: each calls `sum` on its pieces, reduces the sums, calls `solve`, and then `write`.
//
// In the notation of row_sums.hpp, with e_j = exp(z_j - m):
//
//     loss = gaps + mass log1p(rest)        gradient_j = (mass e_j - t_j - t_j rest) / (1 + rest)
//
// A label's one-hot term stays out of the loops, and is applied once for the row.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "job.hpp"
#include "row_sums.hpp"

namespace tenure::detail {

/// What a kernel is compiled for. With short rows or 16-bit types, even unused options cost time.
enum class RowFeatures : std::uint8_t {
  plain,   ///< Labels with an ignore index, a sum or mean, and a common upstream gradient.
  labels,  ///< Every option that needs no further array along the row.
  all,     ///< Also probabilities, the log-softmax, a `LogitMap`, and weights with smoothing.
};

/// `T` is the type of the logits, and `P` that of the probabilities.
template <class T, class P, RowFeatures kFeatures>
class CrossEntropyRows {
 public:
  using Logit = T;
  using Probability = P;
  using Real = Wide<T>;
  static constexpr bool kIsPlain = kFeatures == RowFeatures::plain;
  static constexpr bool kHasAll = kFeatures == RowFeatures::all;
  using Sums = std::conditional_t<kIsPlain, SoftmaxSums<Real>, FullSums<Real>>;

  /// A range of a row's columns, in any memory space. The strips start at the class `first`.
  struct Piece {
    std::int64_t first;
    Strip<const T> logits;
    Strip<const P> probabilities;
    Strip<T> gradient;
    Strip<T> log_softmax;
  };

  struct Label {
    std::int64_t value = 0;
    bool is_ignored = false;
    /// If true, the caller sets `logit`, and stores the solution's `label_derivative` after
    /// `write`.
    bool is_class = false;
    Real logit = 0;
  };

  struct Solution {
    Real max;
    Real rest;
    Real log_sum;
    Real mass;
    /// The z-loss's derivative by the log-sum-exp.
    Real pull;
    Real scale;
    Real loss;
    Real label_derivative;
    bool is_ignored;

    [[nodiscard]] TENURE_INLINE Real derivative(Real logit, Real target) const {
      const Real power = quick_exp(logit - max);
      const Real plain = cross_entropy_derivative(power, target, mass, rest, scale);
      return kIsPlain ? plain : plain + ((scale * pull) * power);
    }
    /// The derivative is also `share(logit) - offset(target)`. That is faster, and as accurate
    /// unless the two nearly cancel.
    [[nodiscard]] TENURE_INLINE Real share(Real logit) const {
      return (scale * (kIsPlain ? mass : mass + pull)) * quick_exp(logit - max);
    }
    [[nodiscard]] TENURE_INLINE Real offset(Real target) const {
      return scale * (1 + rest) * target;
    }
  };

  TENURE_INLINE explicit CrossEntropyRows(const CrossEntropyJob& job)
      : job_(job),
        kept_(job.kept.as<Real>()),
        spread_(job.spread.as<Real>()),
        factor_(job.common_upstream.factor<Real>(job.totals)),
        has_probabilities_(kHasAll && job.probabilities),
        weighs_classes_(kHasAll && job.class_weights && (job.probabilities || spread_ != 0)),
        writes_log_softmax_(kHasAll && job.log_softmax),
        maps_(kHasAll && !job.narrow_map.is_identity()) {}

  [[nodiscard]] TENURE_INLINE bool has_probabilities() const { return has_probabilities_; }
  [[nodiscard]] TENURE_INLINE bool writes_log_softmax() const { return writes_log_softmax_; }
  /// Whether `write` has anything to store.
  [[nodiscard]] TENURE_INLINE bool writes() const { return job_.gradient || writes_log_softmax(); }

  /// Classifies a label. If the targets are probabilities, `value` may be any number.
  [[nodiscard]] TENURE_INLINE Label label_of(std::int64_t value) const {
    const bool is_ignored = job_.is_ignored(value);
    return {value, is_ignored, !has_probabilities() && !is_ignored && job_.is_class(value)};
  }

  /// The sums over this lane's share of a piece.
  template <class Share>
  [[nodiscard]] TENURE_INLINE Sums sum(const Piece& piece, const Share& split) const {
    Sums sums;
    if constexpr (kIsPlain) {
      split.for_each([&]<int N>(Width<N>, int at) { sums.add(piece.logits.template load<N>(at)); });
    } else {
      int top = -1;  // The start of the first pack that holds the largest logit.
      split.for_each([&]<int N>(Width<N>, int at) {
        const auto logits = logits_at<N>(piece, at);
        const Real before = sums.max;
        sums.add(logits);
        // Single elements come after the packs, but those of the head lie before them.
        if (sums.max > before || (N == 1 && logits[0] == before && at < top)) top = at;
        if (!spreads()) return;
        const auto given = probabilities<N>(piece, at);
        sums.add_targets(logits, targets(given, piece.first + at), before);
        if (has_probabilities() && counts()) sums.top_probability = given.max(sums.top_probability);
      });
      if (top < 0 && sums.rest >= 0)
        top = 0;  // The largest is the lowest float, where `max` began.
      if (counts() && top >= 0) {
        while (mapped(piece.logits[top]) != sums.max) ++top;
        sums.predicted = piece.first + top;
      }
    }
    return sums;
  }

  /// `sums` are those of the whole row. Only the loss and the label's derivative need its logit.
  [[nodiscard]] TENURE_INLINE Solution solve(std::int64_t row, const Label& label,
                                             const Sums& sums) const {
    Solution solution{.max = sums.max, .is_ignored = label.is_ignored};
    solution.rest = sums.rest + (sums.max - sums.max);  // An infinite logit spoils its row.
    solution.log_sum = quick_log1p(solution.rest);
    solution.scale = factor_ * reciprocal(1 + solution.rest);

    Real weight = has_probabilities() ? 0 : std::numeric_limits<Real>::quiet_NaN();
    if (label.is_class) weight = 1;
    if constexpr (kIsPlain) {
      solution.mass = weight;
      solution.loss = (sums.max - label.logit) + (weight * solution.log_sum);
      solution.label_derivative = solution.derivative(label.logit, weight);
    } else {
      if (job_.row_upstream) {
        const Real upstream = job_.row_upstream.as<const Real>()[row];
        solution.scale *= upstream;
        if (upstream == 0) solution.is_ignored = true;  // Its gradient is 0, even with a NaN.
      }
      if (job_.class_weights && label.is_class) weight = class_weights()[label.value];
      const Real own = kept_ * weight;
      solution.mass = own + sums.mass;
      const Real logit = mapped(label.logit);
      solution.loss =
          weighted(own, sums.max - logit) + sums.gaps + (solution.mass * solution.log_sum);
      if (const Real z_loss = job_.z_loss.as<Real>(); z_loss != 0) {
        const Real log_sum_exp = sums.max + solution.log_sum;
        const Real pull = z_loss * (has_probabilities() ? 1 : weight) * log_sum_exp;
        solution.loss += pull * log_sum_exp;
        solution.pull = 2 * pull;
      }
      solution.label_derivative =
          slope(logit) * solution.derivative(logit, own + (spread_ * weight));
      if (solution.is_ignored) solution.label_derivative = 0;
    }
    if (label.is_ignored) solution.loss = 0;
    return solution;
  }

  /// Stores the per-row outputs, and adds the row to `tally`. One thread of the row calls it.
  TENURE_INLINE void report(std::int64_t row, const Label& label, const Sums& sums,
                            const Solution& solution, Tally& tally) const {
    if (!label.is_class && !label.is_ignored && !has_probabilities()) {
      check_index(label.value, job_.classes, row, job_.bad_label);
    }
    tally.loss += solution.loss;
    if constexpr (!kIsPlain) {
      if (job_.row_losses) job_.row_losses.as<Real>().set(row, solution.loss);
      if (job_.log_sum_exp) job_.log_sum_exp.as<Real>().set(row, solution.max + solution.log_sum);
      if (counts() && solution.rest >= 0 && !std::isnan(solution.mass) &&
          is_correct(row, label, sums))
        tally.correct += 1;
    }
  }

  /// Writes this lane's share of a piece's gradient and log-softmax. One of them may be the logits.
  template <class Share>
  TENURE_INLINE void write(const Piece& piece, const Share& split, const Solution& solution) const {
    const bool writes_gradient = !writes_log_softmax_ || (job_.gradient && !solution.is_ignored);
    if (!solution.is_ignored || writes_log_softmax()) {
      split.for_each([&]<int N>(Width<N>, int at) {
        using Values = Pack<Real, N>;
        const Values logits = logits_at<N>(piece, at);
        if (writes_log_softmax()) {
          piece.log_softmax.store(
              at, Values::of([&](int k) { return (logits[k] - solution.max) - solution.log_sum; }));
        }
        if (writes_gradient) piece.gradient.store(at, derivatives(logits, piece, at, solution));
      });
    }
    if (solution.is_ignored && job_.gradient) {
      split.for_each([&]<int N>(Width<N>, int at) { piece.gradient.store(at, Pack<Real, N>{}); });
    }
  }

  /// Does all but report a bad label, for a plain row of `N` classes: in registers, with no branch.
  /// The gradient overwrites the logits. Returns false for such a label.
  template <int N>
  TENURE_INLINE bool run_whole(const Strip<T>& row, std::int64_t label, Tally& tally) const {
    using Values = Pack<Real, N>;
    const bool is_ignored = job_.is_ignored(label);
    const bool is_class = static_cast<std::uint64_t>(label) < N;
    const int column = is_class ? static_cast<int>(label) : 0;
    const Values logits = row.template load<N>(0);
    Sums sums{logits.max(logits[0]), is_class ? 0 : std::numeric_limits<Real>::quiet_NaN()};
    const Values powers = Values::of([&](int k) { return quick_exp(logits[k] - sums.max); });
    Real top = 0;
    TENURE_UNROLL
    for (int k = 0; k < N; ++k) {
      sums.rest += smaller(top, powers[k]);
      top = larger(top, powers[k]);
    }
    const Solution solution = solve(0, {column, is_ignored, true, row[column]}, sums);
    row.store(0, Values::of([&](int k) { return is_ignored ? 0 : solution.scale * powers[k]; }));
    row.set(column, is_ignored ? 0 : solution.label_derivative);
    tally.loss += solution.loss;
    return is_class || is_ignored;
  }

  /// Calls `pass(rows, piece)`. For the usual options and an aligned piece, it passes copies whose
  /// flags are constants, so that the compiler makes a loop without branches.
  template <class Pass>
  TENURE_INLINE decltype(auto) specialised(const Piece& piece, const Pass& pass) const {
    const bool is_usual =
        has_probabilities_ == kHasAll && !weighs_classes_ && !writes_log_softmax_ && !maps_;
    if (!is_usual || !piece.logits.is_packed || !piece.gradient.is_packed ||
        (kHasAll && !piece.probabilities.is_packed)) {
      return pass(*this, piece);
    }
    CrossEntropyRows usual = *this;
    usual.has_probabilities_ = kHasAll;
    usual.weighs_classes_ = usual.writes_log_softmax_ = usual.maps_ = false;
    Piece packed = piece;
    packed.logits.is_packed = packed.probabilities.is_packed = packed.gradient.is_packed = true;
    return pass(usual, packed);
  }

 private:
  [[nodiscard]] TENURE_INLINE bool spreads() const {
    return !kIsPlain && (has_probabilities() || spread_ != 0);
  }
  [[nodiscard]] TENURE_INLINE bool counts() const { return job_.totals.correct != nullptr; }
  [[nodiscard]] TENURE_INLINE Strip<const Real> class_weights() const {
    return job_.class_weights.as<const Real>();
  }

  [[nodiscard]] TENURE_INLINE Real mapped(Real logit) const {
    return kHasAll && maps_ ? job_.map<Real>()(logit) : logit;
  }
  [[nodiscard]] TENURE_INLINE Real slope(Real mapped) const {
    return kHasAll && maps_ ? job_.map<Real>().slope(mapped) : 1;
  }
  template <int N>
  [[nodiscard]] TENURE_INLINE Pack<Real, N> logits_at(const Piece& piece, int at) const {
    const auto given = piece.logits.template load<N>(at);
    if (!kHasAll || !maps_) return given;
    return Pack<Real, N>::of([&](int k) { return job_.map<Real>()(given[k]); });
  }

  /// Loads a pack of probabilities, or gives zeros if the targets are labels.
  template <int N>
  [[nodiscard]] TENURE_INLINE Pack<Real, N> probabilities(const Piece& piece, int at) const {
    return has_probabilities() ? piece.probabilities.template load<N>(at) : Pack<Real, N>{};
  }

  /// The smoothed, weighted targets from the class `first` on, without a label's one-hot term.
  template <int N>
  [[nodiscard]] TENURE_INLINE Pack<Real, N> targets(const Pack<Real, N>& given,
                                                    std::int64_t first) const {
    using Values = Pack<Real, N>;
    if constexpr (!kHasAll) return Values::all(spread_);
    const Values shares = Values::of([&](int k) { return (kept_ * given[k]) + spread_; });
    if (!weighs_classes_) return shares;
    const Values weights = class_weights().from(first).packed_at(0).template load<N>(0);
    return Values::of([&](int k) { return shares[k] * weights[k]; });
  }

  template <int N>
  [[nodiscard]] TENURE_INLINE Pack<Real, N> derivatives(const Pack<Real, N>& logits,
                                                        const Piece& piece, int at,
                                                        const Solution& solution) const {
    using Values = Pack<Real, N>;
    if constexpr (kHasAll) {
      const Values shares = targets(probabilities<N>(piece, at), piece.first + at);
      const auto plain =
          Values::of([&](int k) { return solution.derivative(logits[k], shares[k]); });
      return maps_ ? Values::of([&](int k) { return slope(logits[k]) * plain[k]; }) : plain;
    } else {
      const Real offset = kIsPlain ? Real{0} : solution.offset(spread_);
      return Values::of([&](int k) { return solution.share(logits[k]) - offset; });
    }
  }

  [[nodiscard]] TENURE_INLINE bool is_correct(std::int64_t row, const Label& label,
                                              const FullSums<Real>& sums) const {
    if (!has_probabilities()) return label.is_class && label.value == sums.predicted;
    return job_.is_class(sums.predicted) &&
           job_.probabilities.row<const P>(row)[sums.predicted] == sums.top_probability;
  }

  const CrossEntropyJob& job_;
  Real kept_;
  Real spread_;
  Real factor_;
  // Options that the inner loops branch on.
  bool has_probabilities_;
  bool weighs_classes_;
  bool writes_log_softmax_;
  bool maps_;
};

/// Calls `visitor` with the `std::type_identity` of the leanest `CrossEntropyRows` for a job.
template <class Visitor>
void visit_rows(const CrossEntropyJob& job, const Visitor& visitor) {
  const bool needs_all = job.probabilities || job.log_softmax || !job.narrow_map.is_identity() ||
                         (job.class_weights && job.spread.wide != 0);
  const bool is_plain = job.spread.wide == 0 && job.z_loss.wide == 0 && !job.class_weights &&
                        !job.row_upstream && !job.row_losses && !job.log_sum_exp &&
                        job.totals.correct == nullptr;
  visit_float_pair(job.logit_type, job.probability_type, [&]<class T, class P>(T, P) {
    using enum RowFeatures;
    // Doubles are bound by their exponentials, and would gain nothing.
    if constexpr (std::is_same_v<T, P> && !std::is_same_v<T, double>) {
      if (!needs_all) {
        return is_plain ? visitor(std::type_identity<CrossEntropyRows<T, P, plain>>())
                        : visitor(std::type_identity<CrossEntropyRows<T, P, labels>>());
      }
    }
    visitor(std::type_identity<CrossEntropyRows<T, P, all>>());
  });
}

}  // namespace tenure::detail
