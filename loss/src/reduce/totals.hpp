// Reduces the items' losses to a sum or mean, and scales their gradients to match.
#pragma once

#include <cstdint>

#include <tenure/internal/real.hpp>

namespace tenure::detail {

/// A partial sum of the loss and of the count of correct rows. A double counts exactly to 2^53.
struct Tally {
  double loss = 0;
  double correct = 0;

  TENURE_INLINE Tally operator+(const Tally& other) const {
    return {loss + other.loss, correct + other.correct};
  }
};

/// What a mean divides by. Dividing by 0 gives 0, but does not hide a total that is not finite.
struct Divisor {
  double value = 1;
  double reciprocal = 1;

  TENURE_INLINE static Divisor of(double value) { return {value, value == 0 ? 0 : 1 / value}; }
  [[nodiscard]] TENURE_INLINE double divide(double total) const {
    return value == 0 ? total * 0 : total / value;
  }
};

/// The layout of a workspace's scratch memory.
struct Scratch {
  static constexpr int kPartials = 1 << 16;
  static constexpr int kGroups = 64;
  static constexpr int kGroupSize = kPartials / kGroups;

  /// One partial sum for each block of a loss kernel.
  Tally partials[kPartials];
  /// The sums of groups of partials, and a count of finished groups that is 0 between launches.
  Tally groups[kGroups];
  unsigned groups_written;
  Divisor divisor;
};

/// Where the tally of all items goes. Null pointers are results that were not asked for.
struct Totals {
  Scratch* scratch = nullptr;
  float* float_loss = nullptr;
  double* double_loss = nullptr;
  std::int64_t* correct = nullptr;
  /// Where a pre-pass stores its total, as the divisor of the main pass.
  Divisor* as_divisor = nullptr;

  Divisor divisor;
  /// Replaces `divisor` if a pre-pass computes it on the device.
  const Divisor* counted_divisor = nullptr;

  [[nodiscard]] TENURE_INLINE bool are_wanted() const {
    return float_loss != nullptr || double_loss != nullptr || correct != nullptr ||
           as_divisor != nullptr;
  }

  [[nodiscard]] TENURE_INLINE Divisor current_divisor() const {
    return counted_divisor != nullptr ? *counted_divisor : divisor;
  }

  TENURE_INLINE void write(const Tally& all) const {
    const double loss = current_divisor().divide(all.loss);
    if (float_loss != nullptr) *float_loss = static_cast<float>(loss);
    if (double_loss != nullptr) *double_loss = loss;
    if (correct != nullptr) *correct = static_cast<std::int64_t>(all.correct);
    if (as_divisor != nullptr) *as_divisor = Divisor::of(all.loss);
  }
};

/// The part of an upstream gradient that is the same for all items.
struct CommonUpstream {
  double scale = 1;
  const void* value = nullptr;  ///< One device scalar of the working type, or null for 1.

  /// Scales every item's gradient: the upstream gradient over the mean's divisor.
  template <class Real>
  [[nodiscard]] TENURE_INLINE Real factor(const Totals& totals) const {
    const auto known = static_cast<Real>(scale * totals.current_divisor().reciprocal);
    return value == nullptr ? known : known * *static_cast<const Real*>(value);
  }
};

}  // namespace tenure::detail
