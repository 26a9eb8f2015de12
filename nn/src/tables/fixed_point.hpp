// A table's gradient has terms from many rows. Float atomics would depend on the order of the
// threads, so they are added as 64-bit integers, in a unit that the largest term of the batch sets.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include <tenure/internal/kernel.hpp>

#include "runtime/program.hpp"

namespace tenure::detail {

/// Magnitudes compare as their bits do, and NaN is the largest of all.
TENURE_HOST_DEVICE inline std::uint32_t magnitude_bits(float term) {
  return std::bit_cast<std::uint32_t>(term) & 0x7FFF'FFFF;
}

struct FixedPoint {
  /// The `magnitude_bits` of a bound on the terms.
  std::uint32_t largest;
  /// The binary digits that a term may have.
  int digits;

  /// The `digits` with which no sum of so many terms overflows.
  static int digits_for(std::int64_t terms) {
    return 62 - static_cast<int>(std::bit_width(static_cast<std::uint64_t>(terms)));
  }

  [[nodiscard]] TENURE_HOST_DEVICE bool is_finite() const { return largest >> 23 < 255; }
  [[nodiscard]] TENURE_HOST_DEVICE double units_in_one() const { return two_to(shift()); }
  /// NaN if a term was not finite.
  [[nodiscard]] TENURE_HOST_DEVICE double unit() const {
    return is_finite() ? two_to(-shift()) : std::numeric_limits<double>::quiet_NaN();
  }
  /// Every term times 2 to this power is below 2 to the `digits`.
  [[nodiscard]] TENURE_HOST_DEVICE int shift() const {
    return digits - (static_cast<int>(largest >> 23) - 126);
  }

 private:
  TENURE_HOST_DEVICE static double two_to(int power) {
    return std::bit_cast<double>(static_cast<std::uint64_t>(1023 + power) << 52);
  }
};

TENURE_HOST_DEVICE inline void add_atomically(std::int64_t& sum, std::int64_t term) {
#ifdef __CUDA_ARCH__
  atomicAdd(reinterpret_cast<unsigned long long*>(&sum), static_cast<unsigned long long>(term));
#else
  std::atomic_ref(sum).fetch_add(term, std::memory_order_relaxed);
#endif
}

TENURE_HOST_DEVICE inline void raise_atomically(std::uint32_t& largest, std::uint32_t bits) {
#ifdef __CUDA_ARCH__
  if (bits > __ldcg(&largest)) atomicMax(&largest, bits);
#else
  const std::atomic_ref shared(largest);
  for (auto seen = shared.load(); bits > seen && !shared.compare_exchange_weak(seen, bits);) {
  }
#endif
}

// These two tell a GPU's L2 cache to let the numbers go first, so that the sums stay there.
TENURE_HOST_DEVICE inline FourOf<float> load_once(const float* from) {
#ifdef __CUDA_ARCH__
  return std::bit_cast<FourOf<float>>(__ldcs(reinterpret_cast<const float4*>(from)));
#else
  return *reinterpret_cast<const FourOf<float>*>(from);
#endif
}
TENURE_HOST_DEVICE inline void store_once(float* to, const FourOf<float>& four) {
#ifdef __CUDA_ARCH__
  __stcs(reinterpret_cast<float4*>(to), std::bit_cast<float4>(four));
#else
  *reinterpret_cast<FourOf<float>*>(to) = four;
#endif
}

/// The sums for `count` numbers of a gradient, which is a multiple of 4.
struct TableSums {
  std::int64_t* sums;
  std::uint32_t* largest;
  int digits;
  float* gradient;
  std::int64_t count;
  bool accumulates;

  [[nodiscard]] TENURE_HOST_DEVICE FixedPoint format() const { return {*largest, digits}; }

  /// Moves four sums into the gradient, which it gives, and leaves them zero.
  [[nodiscard]] TENURE_HOST_DEVICE FourOf<float> finish(std::int64_t index) const {
    auto& place = reinterpret_cast<FourOf<std::int64_t>*>(sums)[index];
    auto& result = reinterpret_cast<FourOf<float>*>(gradient)[index];
    const FourOf<std::int64_t> whole = place;
    const double unit = format().unit();
    FourOf<float> own = accumulates ? result : FourOf<float>{};
    for (int i = 0; i < 4; ++i)
      own.at[i] += static_cast<float>(static_cast<double>(whole.at[i]) * unit);
    store_once(result.at, own);
    if ((whole.at[0] | whole.at[1] | whole.at[2] | whole.at[3]) != 0) place = {};
    return own;
  }
};

struct FinishSumsKernel {
  TableSums all;

  TENURE_HOST_DEVICE auto operator()(std::int64_t /*row*/) const {
    return [this](std::int64_t index) { static_cast<void>(all.finish(index)); };
  }
  void run(const auto& loop) const { loop(Grid{1, all.count / 4, 4, true}, *this); }
};
TENURE_KERNEL(FinishSumsKernel);

/// `Terms` has a `grid()`, and `each(row, column, add)`, which calls `add(offset, term)`.
template <class Terms>
struct TableGradientKernel {
  Terms terms;
  TableSums all;

  enum class Phase : std::uint8_t { clear, find_largest, add };
  Phase phase = Phase::clear;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [this, row](std::int64_t column) {
      if (phase == Phase::clear) {
        all.sums[column] = 0;
        if (column == 0) *all.largest = 0;
        return;
      }
      const bool adds = phase == Phase::add;
      if (adds && !all.format().is_finite()) return;
      const double units = adds ? all.format().units_in_one() : 0;
      std::uint32_t largest = 0;
      terms.each(row, column, [&](std::int64_t offset, float term) {
        largest = std::max(largest, magnitude_bits(term));
        if (adds && term != 0) add_atomically(all.sums[offset], std::llrint(term * units));
      });
      if (!adds) raise_atomically(*all.largest, largest);
    };
  }

  void run(const auto& loop) const {
    loop(Grid{1, all.count}, *this);
    loop(terms.grid(), TableGradientKernel{terms, all, Phase::find_largest});
    loop(terms.grid(), TableGradientKernel{terms, all, Phase::add});
    FinishSumsKernel{all}.run(loop);
  }
};

/// `most_terms` bounds those of any one number.
template <class Terms>
void add_table_gradient(Program& program, const Terms& terms, std::int64_t most_terms,
                        const Matrix& to, bool accumulates) {
  const std::int64_t count = to.rows * to.pitch;
  program.add_kernel(TableGradientKernel<Terms>{
      terms,
      {program.allocate_array<std::int64_t>(count), program.allocate_array<std::uint32_t>(1),
       FixedPoint::digits_for(most_terms), to.floats(), count, accumulates}});
}

}  // namespace tenure::detail
