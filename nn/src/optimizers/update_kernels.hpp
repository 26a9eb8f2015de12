// The kernel that applies an optimizer's rule to each weight.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#include "step_kernels.hpp"
#include "tables/fixed_point.hpp"

namespace tenure::detail {

/// One number of a parameter, with its optimizer state in the order of the names.
struct Weight {
  float value = 0;
  float first = 0;
  float second = 0;
};

/// `state = keep * state + addend`. The state of a dead unit decays for ever, and CPUs are very
/// slow with subnormal numbers, so those become 0.
TENURE_HOST_DEVICE inline float decay_and_add(float& state, float keep, float addend) {
  const float value = (keep * state) + addend;
  return state = std::fabs(value) < std::numeric_limits<float>::min() ? 0 : value;
}

/// A *rule* is a few numbers with `states()`, at most 2, and `direction(weight, gradient, hyper)`,
/// which advances the state. `gradient` is clipped already.
template <class Rule>
TENURE_HOST_DEVICE void apply_rule(const Rule& rule, Weight& weight, float gradient,
                                   const StepHyperparameters& hyper) {
  const float direction =
      rule.direction(weight, gradient + (hyper.coupled_decay * weight.value), hyper);
  weight.value = (hyper.decay_factor * weight.value) - (hyper.step_size * direction);
}

/// The rule of any optimizer, for the fused kernels.
struct PackedRule {
  /// The index in `Optimizer`.
  int kind = 0;
  float numbers[5] = {};

  template <class Rule>
  [[nodiscard]] TENURE_HOST_DEVICE Rule as() const {
    static_assert(sizeof(Rule) <= sizeof(numbers));
    Rule rule;
    memcpy(&rule, numbers, sizeof(rule));
    return rule;
  }
};

/// The same range of each of a session's flat arrays. Those that it lacks are null.
struct ParameterSlice {
  PackedRule rule;
  const StepHyperparameters* hyper = nullptr;
  float* values = nullptr;
  /// A rounded copy of the values.
  BFloat16* bf16 = nullptr;
  float* gradients = nullptr;
  float* firsts = nullptr;
  float* seconds = nullptr;
};

/// Whether it does for any of four neighbouring threads, which share 64 bytes. A GPU's memory is
/// slow to write less than that.
TENURE_HOST_DEVICE inline bool holds_nearby(bool condition) {
#ifdef __CUDA_ARCH__
  return (__ballot_sync(__activemask(), condition) >> (threadIdx.x & 28) & 15) != 0;
#else
  return condition;
#endif
}

/// Updates the numbers of tables whose gradient is not zero, four at a time. Where none of 16
/// neighbours has one, it reads nothing else.
template <class Rule>
struct TableUpdate {
  const StepState* state;
  Rule rule;
  ParameterSlice slice;
  std::int64_t first;
  TableSums sums;

  TENURE_HOST_DEVICE auto operator()(std::int64_t /*row*/) const {
    return [this, applies = state->applies, scale = state->gradient_scale,
            hyper = *slice.hyper](std::int64_t index) {
      using Four = FourOf<float>;
      const std::int64_t at = first + (4 * index);
      const Four slopes =
          sums.sums != nullptr ? sums.finish(index) : load_once(slice.gradients + at);
      const bool is_touched =
          slopes.at[0] != 0 || slopes.at[1] != 0 || slopes.at[2] != 0 || slopes.at[3] != 0;
      if (!applies || !holds_nearby(is_touched)) return;
      Four values = load_once(slice.values + at);
      Four firsts = rule.states() > 0 ? load_once(slice.firsts + at) : Four{};
      Four seconds = rule.states() > 1 ? load_once(slice.seconds + at) : Four{};
      FourOf<BFloat16> rounded;
      for (int i = 0; i < 4; ++i) {
        Weight weight{values.at[i], firsts.at[i], seconds.at[i]};
        if (slopes.at[i] != 0) apply_rule(rule, weight, scale * slopes.at[i], hyper);
        values.at[i] = weight.value;
        firsts.at[i] = weight.first;
        seconds.at[i] = weight.second;
        rounded.at[i] = BFloat16(weight.value);
      }
      store_once(slice.values + at, values);
      if (rule.states() > 0) store_once(slice.firsts + at, firsts);
      if (rule.states() > 1) store_once(slice.seconds + at, seconds);
      if (slice.bf16 != nullptr) *reinterpret_cast<FourOf<BFloat16>*>(slice.bf16 + at) = rounded;
    };
  }
};

template <class Rule>
struct UpdateKernel {
  const StepState* state;
  Rule rule;
  ParameterSlice slice;
  /// The numbers outside tables, and those in them, which follow.
  std::int64_t count;
  std::int64_t table_count;
  /// Unless absent, the tables' gradient is yet to be finished from these.
  TableSums sums;

  TENURE_HOST_DEVICE auto operator()(std::int64_t /*row*/) const {
    return [own = rule, all = slice, applies = state->applies, scale = state->gradient_scale,
            hyper = *slice.hyper](std::int64_t index) {
      if (!applies) return;
      Weight weight{all.values[index]};
      if (own.states() > 0) weight.first = all.firsts[index];
      if (own.states() > 1) weight.second = all.seconds[index];
      apply_rule(own, weight, scale * all.gradients[index], hyper);
      all.values[index] = weight.value;
      if (own.states() > 0) all.firsts[index] = weight.first;
      if (own.states() > 1) all.seconds[index] = weight.second;
      if (all.bf16 != nullptr) all.bf16[index] = BFloat16(weight.value);
    };
  }
  void run(const auto& loop) const {
    loop(Grid{1, count}, *this);
    if (table_count > 0)
      loop(Grid{1, table_count / 4, 4, true}, TableUpdate<Rule>{state, rule, slice, count, sums});
  }
};

}  // namespace tenure::detail
