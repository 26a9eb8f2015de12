// The optimizers' arithmetic, and its kernel. kernel.hpp says what a kernel is.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "runtime/visit_enum.hpp"
#include "step_kernels.hpp"

namespace tenure::detail {

/// Adagrad is RMSprop that forgets nothing.
enum class RuleKind : std::uint8_t { plain, momentum, root_mean_square, rms_with_momentum, adam };

TENURE_HOST_DEVICE constexpr int moments_of(RuleKind kind) {
  if (kind == RuleKind::plain) return 0;
  return kind == RuleKind::momentum || kind == RuleKind::root_mean_square ? 1 : 2;
}

/// One number of a parameter, with its moments in the order of their names.
struct Weight {
  float value = 0;
  float first = 0;
  float second = 0;
};

struct Rule {
  RuleKind kind = RuleKind::plain;
  bool nesterov = false;
  float coupled_decay = 0;
  float momentum = 0;
  float mean_gain = 0;
  float square_keep = 1;
  float square_gain = 1;
  float epsilon = 0;

  /// `gradient` is clipped already.
  template <RuleKind kKind>
  TENURE_HOST_DEVICE void step(Weight& weight, float gradient,
                               const StepHyperparameters& hyper) const {
    // NOLINTNEXTLINE(misc-const-correctness): only the plain rule leaves it as it is.
    float direction = gradient + (coupled_decay * weight.value);
    if constexpr (kKind == RuleKind::momentum) {
      const float velocity = advance(weight.first, momentum, direction);
      direction = nesterov ? direction + (momentum * velocity) : velocity;
    } else if constexpr (kKind == RuleKind::adam) {
      const float root = root_of(weight.second, direction);
      direction = advance(weight.first, 1, mean_gain * (direction - weight.first)) /
                  ((root * hyper.root_correction) + epsilon);
    } else if constexpr (kKind != RuleKind::plain) {
      direction /= root_of(weight.first, direction) + epsilon;
      if constexpr (moments_of(kKind) == 2) direction = advance(weight.second, momentum, direction);
    }
    weight.value = (hyper.kept_share * weight.value) - (hyper.step_size * direction);
  }

 private:
  /// `moment = keep * moment + addend`. The moments of a dead unit decay for ever, and CPUs are
  /// very slow with subnormal numbers, so those become 0.
  TENURE_HOST_DEVICE static float advance(float& moment, float keep, float addend) {
    const float value = (keep * moment) + addend;
    return moment = std::fabs(value) < std::numeric_limits<float>::min() ? 0 : value;
  }
  [[nodiscard]] TENURE_HOST_DEVICE float root_of(float& square, float gradient) const {
    return std::sqrt(advance(square, square_keep, square_gain * gradient * gradient));
  }
};

/// Arrays of one layout that one rule trains. What is not there is null.
struct ParameterSlice {
  Rule rule;
  const StepHyperparameters* hyper = nullptr;
  float* values = nullptr;
  /// Takes the new values too.
  BFloat16* bf16 = nullptr;
  float* gradients = nullptr;
  float* firsts = nullptr;
  float* seconds = nullptr;
};

struct UpdateKernel {
  const StepState* state;
  ParameterSlice slice;
  std::int64_t count;

  template <RuleKind kKind>
  struct Cells {
    const StepState* state;
    ParameterSlice slice;

    TENURE_HOST_DEVICE auto operator()(std::int64_t /*row*/) const {
      return [all = slice, applies = state->applies, scale = state->gradient_scale,
              hyper = *slice.hyper](std::int64_t index) {
        if (!applies) return;
        Weight weight{all.values[index]};
        if constexpr (moments_of(kKind) > 0) weight.first = all.firsts[index];
        if constexpr (moments_of(kKind) > 1) weight.second = all.seconds[index];
        all.rule.template step<kKind>(weight, scale * all.gradients[index], hyper);
        all.values[index] = weight.value;
        if constexpr (moments_of(kKind) > 0) all.firsts[index] = weight.first;
        if constexpr (moments_of(kKind) > 1) all.seconds[index] = weight.second;
        if (all.bf16 != nullptr) all.bf16[index] = BFloat16(weight.value);
      };
    }
  };

  void run(const auto& loop) const {
    visit_enum<RuleKind::adam>(slice.rule.kind, [&]<RuleKind kKind>(Constant<kKind> /*kind*/) {
      loop(Grid{1, count}, Cells<kKind>{state, slice});
    });
  }
};

}  // namespace tenure::detail
