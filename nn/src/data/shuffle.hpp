// A random order that is never stored: any thread can compute the row at any place in it.
#pragma once

#include <cstdint>

#include <tenure/internal/random.hpp>
#include <tenure/internal/real.hpp>
#include <tenure/nn/detail/row_range.hpp>

namespace tenure::detail {

/// A Feistel network permutes the numbers of as many bits as `total` needs. Applying it again until
/// the result is below `total` permutes just those, in under two tries on average.
class RowOrder {
 public:
  /// Narrow halves mix slowly, so up to so many rows take more rounds.
  static constexpr std::int64_t kShort = 2048;

  explicit RowOrder(const RowRange& range) : range_(range) {
    int bits = 2;
    while (bits < 63 && (std::int64_t{1} << bits) < range.total) ++bits;
    low_bits_ = bits / 2;
    high_bits_ = bits - low_bits_;
    rounds_ = is_short() ? 12 : 3;
  }

  [[nodiscard]] bool is_short() const { return range_.total <= kShort; }
  /// How many `permuted` takes.
  [[nodiscard]] std::int64_t numbers() const { return std::int64_t{1} << (low_bits_ + high_bits_); }
  /// The same order, read from a list of all its rows.
  [[nodiscard]] RowOrder listed_in(const std::int32_t* list) const {
    RowOrder order = *this;
    order.list_ = list;
    return order;
  }

  /// The source of the range's row number `index`.
  TENURE_HOST_DEVICE std::int64_t operator[](std::int64_t index) const {
    auto row = static_cast<std::uint64_t>(range_.first + index);
    if (range_.shuffled) {
      if (list_ != nullptr) return list_[row];
      const auto total = static_cast<std::uint64_t>(range_.total);
      TENURE_NO_UNROLL
      do {
        row = permuted(row);
      } while (row >= total);
    }
    return static_cast<std::int64_t>(row);
  }

  // The halves are mixed by adding. With exclusive or, only even permutations could come out.
  [[nodiscard]] TENURE_HOST_DEVICE std::uint64_t permuted(std::uint64_t number) const {
    const std::uint64_t low_mask = (std::uint64_t{1} << low_bits_) - 1;
    const std::uint64_t high_mask = (std::uint64_t{1} << high_bits_) - 1;
    std::uint64_t low = number & low_mask;
    std::uint64_t high = number >> low_bits_;
    std::uint64_t key = range_.key;
    TENURE_NO_UNROLL
    for (int round = 0; round < rounds_; ++round) {
      high = (high + scramble((key += kGoldenRatio) + low)) & high_mask;
      low = (low + scramble((key += kGoldenRatio) + high)) & low_mask;
    }
    return (high << low_bits_) | low;
  }

 private:
  RowRange range_;
  const std::int32_t* list_ = nullptr;
  int low_bits_;
  int high_bits_;
  int rounds_;
};

}  // namespace tenure::detail
