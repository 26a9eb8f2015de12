// From the losses of the items to one number, and from one number to the items' gradients.
#pragma once

#include <cstdint>

#include <tenure/internal/real.hpp>

namespace tenure::detail {

/// The sum over some items. A double counts exactly, up to 2^53.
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

/// A workspace's memory.
struct Scratch {
  static constexpr int kPartials = 1 << 16;
  static constexpr int kGroups = 64;

  /// Of the blocks of a kernel.
  Tally partials[kPartials];
  /// Of groups of partials, and a count of those that are written, which is 0 between launches.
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
  /// For a pass that adds up the divisor of a later one.
  Divisor* as_divisor = nullptr;

  Divisor divisor;
  /// Takes the place of `divisor` if only the device knows it.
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
  const void* value = nullptr;  ///< Of the working type.

  /// The factor on every item's gradient.
  template <class Real>
  [[nodiscard]] TENURE_INLINE Real factor(const Totals& totals) const {
    const auto known = static_cast<Real>(scale * totals.current_divisor().reciprocal);
    return value == nullptr ? known : known * *static_cast<const Real*>(value);
  }
};

}  // namespace tenure::detail
