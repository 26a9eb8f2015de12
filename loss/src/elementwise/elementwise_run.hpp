// An element-wise loss on a run of elements, for every back end and kernel.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include <tenure/internal/loss_formulas.hpp>

#include "elementwise_job.hpp"
#include "float_types.hpp"
#include "pack.hpp"

namespace tenure::detail {

/// `T` is the type of the predictions, and `Y` that of the targets.
template <class T, class Y, class Formula>
class ElementRun {
 public:
  using Prediction = T;
  using Target = Y;
  using Real = Wide<T>;

  template <int N>
  struct Inputs {
    Pack<Real, N> predictions;
    Pack<Real, N> targets;
  };

  /// Covers a whole job of one row, whose operands are contiguous and equally aligned.
  TENURE_INLINE explicit ElementRun(const ElementwiseJob& job)
      : ElementRun(job, []<class Element>(const StridedRows& walk, Strip<Element>& strip) {
          strip = {static_cast<Element*>(walk.data), 1, true};
        }) {
    parameters_ = {};
  }

  /// Covers a row from `column` on. Aligned packs start `head` elements after that.
  TENURE_INLINE ElementRun(const ElementwiseJob& job, std::int64_t row, std::int64_t column,
                           int head)
      : ElementRun(job, [=]<class Element>(const StridedRows& walk, Strip<Element>& strip) {
          if (walk.data == nullptr) return;
          strip = Strip<Element>{&walk.row<Element>(row)[column], walk.step}.packed_at(head);
        }) {}

  /// Loads a pack. It is separate from `finish`, so that a kernel can have several loads in flight.
  template <int N>
  [[nodiscard]] TENURE_INLINE Inputs<N> load(std::int64_t first) const {
    Inputs<N> inputs{};
    if constexpr (Formula::kInputs >= 1) inputs.predictions = predictions_.template load<N>(first);
    if constexpr (Formula::kInputs >= 2) inputs.targets = targets_.template load<N>(first);
    return inputs;
  }

  /// Writes a pack's results, and gives the sum of its losses.
  template <int N>
  [[nodiscard]] TENURE_INLINE double finish(std::int64_t first, const Inputs<N>& inputs) const {
    using Values = Pack<Real, N>;
    const Values parameters = scaled<N>(parameters_, first, parameter_);
    Values losses;
    Values derivatives;
    TENURE_UNROLL
    for (int k = 0; k < N; ++k) {
      const auto result = Formula::at(inputs.predictions[k], inputs.targets[k], parameters[k]);
      losses.values[k] = result.loss;
      derivatives.values[k] = result.derivative;
    }
    if (gradient_) {
      const Values factors = scaled<N>(upstream_, first, factor_);
      gradient_.store(first, Values::of([&](int k) {
                        return upstream_ ? weighted(factors[k], derivatives[k])
                                         : factors[k] * derivatives[k];
                      }));
    }
    if (losses_) losses_.store(first, losses);
    // The other losses are never negative, so a few of them can be added in the working type.
    if constexpr (Formula::kInputs == 1)
      return Pack<double, N>::of([&](int k) { return losses[k]; }).sum();
    const Real sum = losses.sum();
    if (sum <= std::numeric_limits<Real>::max()) return sum;
    // Their mean does not overflow.
    return double{N} * Values::of([&](int k) { return losses[k] * (Real{1} / N); }).sum();
  }

  template <int N>
  [[nodiscard]] TENURE_INLINE double process(std::int64_t first) const {
    return finish(first, load<N>(first));
  }

 private:
  template <class Place>
  TENURE_INLINE ElementRun(const ElementwiseJob& job, const Place& place)
      : parameter_(static_cast<Real>(job.parameter)),
        factor_(job.common_upstream.factor<Real>(job.totals)) {
    if constexpr (Formula::kInputs >= 1) place(job.predictions, predictions_);
    if constexpr (Formula::kInputs >= 2) place(job.targets, targets_);
    if constexpr (std::is_same_v<Formula, BinaryCrossEntropy>) place(job.parameters, parameters_);
    place(job.upstream, upstream_);
    place(job.gradient, gradient_);
    place(job.losses, losses_);
  }

  /// `common` times a pack of `each`, or `common` alone if `each` is absent.
  template <int N>
  TENURE_INLINE static Pack<Real, N> scaled(Strip<const Real> each, std::int64_t first,
                                            Real common) {
    if (!each) return Pack<Real, N>::all(common);
    const auto values = each.template load<N>(first);
    return Pack<Real, N>::of([&](int k) { return common * values[k]; });
  }

  Real parameter_;
  Real factor_;
  Strip<const T> predictions_;
  Strip<const Y> targets_;
  Strip<const Real> parameters_;
  Strip<const Real> upstream_;
  Strip<T> gradient_;
  Strip<Real> losses_;
};

/// Calls `visitor` with the `std::type_identity` of a job's `ElementRun`.
template <class Visitor>
void visit_run(const ElementwiseJob& job, const Visitor& visitor) {
  visit_float_pair(job.prediction_type, job.target_type, [&]<class T, class Y>(T, Y) {
    switch (job.formula) {
      case FormulaKind::squared_error:
        return visitor(std::type_identity<ElementRun<T, Y, SquaredError>>());
      case FormulaKind::huber:
        return visitor(std::type_identity<ElementRun<T, Y, HuberError>>());
      case FormulaKind::binary_cross_entropy:
        return visitor(std::type_identity<ElementRun<T, Y, BinaryCrossEntropy>>());
      case FormulaKind::identity:
        return job.predictions.data != nullptr
                   ? visitor(std::type_identity<ElementRun<T, T, IdentityLoss<1>>>())
                   : visitor(std::type_identity<ElementRun<T, T, IdentityLoss<0>>>());
    }
  });
}

}  // namespace tenure::detail
