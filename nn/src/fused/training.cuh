// What the fused steps share on the device: a row's loss, the books, and the update.
#pragma once

#include <cmath>
#include <limits>

#include "job.hpp"
#include "loss/src/formulas.hpp"

namespace tenure::detail {

inline constexpr int kWarp = 32;
inline constexpr unsigned kWholeWarp = 0xFFFF'FFFF;

/// For one load or store.
template <int N>
struct alignas(N * sizeof(float)) Floats {
  float at[N];

  __device__ static Floats& in(float* data) { return *reinterpret_cast<Floats*>(data); }
  __device__ static Floats in(const float* data) { return *reinterpret_cast<const Floats*>(data); }
};

/// A power of two of neighbouring threads in a warp. All of the warp must call its functions.
struct Team {
  int size;

  [[nodiscard]] __device__ int rank() const { return static_cast<int>(threadIdx.x) & (size - 1); }
  template <class T>
  [[nodiscard]] __device__ T sum(T value) const {
    for (int gap = size / 2; gap > 0; gap /= 2) value += __shfl_xor_sync(kWholeWarp, value, gap);
    return value;
  }
  [[nodiscard]] __device__ float max(float value) const {
    for (int gap = size / 2; gap > 0; gap /= 2) {
      value = std::fmax(value, __shfl_xor_sync(kWholeWarp, value, gap));
    }
    return value;
  }
};

/// A row's targets: floats, or else a label, which is negative if it was out of range.
struct RowTargets {
  Row<const float> floats;
  int label;
  int outputs;

  __device__ float operator[](int column) const {
    return floats.data != nullptr ? floats[column] : one_hot(label, column, outputs);
  }
};

/// Calls `store(column, slope)` for this thread's columns, and returns its part of the mean loss.
template <class Store>
__device__ float row_loss(const ChainLoss& loss, Team team, const float* outputs,
                          const RowTargets& targets, const Store& store) {
  const auto each_column = [&](const auto& visit) {
#pragma unroll 4
    for (int column = team.rank(); column < targets.outputs; column += team.size) {
      visit(column, outputs[column]);
    }
  };
  float sum = 0;
  const auto add_terms = [&]<class Formula>(Formula /*formula*/) {
    each_column([&](int column, float output) {
      const auto term = Formula::at(output, targets[column], 1.0F);
      sum += term.loss * loss.scale;
      store(column, term.slope * loss.scale);
    });
  };
  if (loss.kind == LossKind::squared_error) add_terms(SquaredError{});
  if (loss.kind == LossKind::binary_cross_entropy) add_terms(BinaryCrossEntropy{});
  if (loss.kind != LossKind::cross_entropy) return sum;

  // In the terms of loss/src/cross_entropy_rows.hpp.
  const auto target = [&, spread = loss.label_smoothing /
                                   static_cast<float>(targets.outputs)](int column) {
    return ((1 - loss.label_smoothing) * targets[column]) + spread;
  };
  float max = std::numeric_limits<float>::lowest();
  each_column([&](int /*column*/, float logit) { max = std::fmax(max, logit); });
  max = team.max(max);
  float rest = max - max;  // An infinite logit spoils its row.
  float ties = 0;
  float mass = 0;
  each_column([&](int column, float logit) {
    (logit == max ? ties : rest) += quick_exp(logit - max);
    mass += target(column);
    sum += weighted(target(column), max - logit);
  });
  rest = team.sum(rest) + (team.sum(ties) - 1);
  const float row_mass = team.sum(mass);
  const float scale = loss.scale * reciprocal(1 + rest);
  each_column([&](int column, float logit) {
    const float share = target(column);
    store(column, scale * (((row_mass * quick_exp(logit - max)) - share) - (share * rest)));
  });
  return (sum + (mass * quick_log1p(rest))) * loss.scale;
}

/// For one whole warp: adds up the parts of the loss in a fixed order, and decides on the step.
__device__ inline void close_books(const FusedJob& job, const double* parts, int count) {
  const Team warp{kWarp};
  double sum = 0;
  for (int index = warp.rank(); index < count; index += kWarp) sum += __ldcg(parts + index);
  sum = warp.sum(sum);
  if (warp.rank() != 0) return;
  *job.mean_loss = static_cast<float>(sum);
  if (job.updates) job.decide.decide();
}

/// `N` neighbouring weights. Make it early, so that its loads overlap the work on their gradient.
template <int N>
class HeldWeights {
 public:
  /// With a negative index, it holds none.
  __device__ HeldWeights(const FusedJob& job, const Trainee& trainee, int index)
      : trainee_(trainee), index_(index) {
    if (index < 0 || !job.updates) return;
    applies_ = job.decide.state->applies;
    pace_ = *trainee.pace;
    values_ = Floats<N>::in(trainee.values + index);
    if (trainee.firsts != nullptr) firsts_ = Floats<N>::in(trainee.firsts + index);
    if (trainee.seconds != nullptr) seconds_ = Floats<N>::in(trainee.seconds + index);
  }

  __device__ void take(const Floats<N>& gradient) {
    if (index_ < 0) return;
    Floats<N>::in(trainee_.gradients + index_) = gradient;
    if (!applies_) return;
    visit_enum<RuleKind::adam>(trainee_.rule.kind, [&]<RuleKind kKind>(Constant<kKind> /*kind*/) {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        Weight weight{values_.at[i], firsts_.at[i], seconds_.at[i]};
        trainee_.rule.template step<kKind>(weight, gradient.at[i], pace_);
        values_.at[i] = weight.value;
        firsts_.at[i] = weight.first;
        seconds_.at[i] = weight.second;
      }
    });
    Floats<N>::in(trainee_.values + index_) = values_;
    if (trainee_.firsts != nullptr) Floats<N>::in(trainee_.firsts + index_) = firsts_;
    if (trainee_.seconds != nullptr) Floats<N>::in(trainee_.seconds + index_) = seconds_;
    if (trainee_.narrow == nullptr) return;
#pragma unroll
    for (int i = 0; i < N; ++i) trainee_.narrow[index_ + i] = BFloat16(values_.at[i]);
  }

 private:
  const Trainee& trainee_;
  int index_;
  bool applies_ = false;
  Pace pace_;
  Floats<N> values_{};
  Floats<N> firsts_{};
  Floats<N> seconds_{};
};

}  // namespace tenure::detail
