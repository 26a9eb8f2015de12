// A rank's rows of a batch.
#pragma once

#include <algorithm>
#include <cstdint>

#include <tenure/nn/communicator.hpp>
#include <tenure/nn/dataset.hpp>

namespace tenure::detail {

/// `rows` rows from `first` in a batch of `total`.
struct Shard {
  std::int64_t first = 0;
  std::int64_t rows = 0;
  std::int64_t total = 0;
  /// A rank that is left without rows must still join each all-reduce, so it works on the first
  /// row, which then does not count.
  bool counts = true;
  /// Gives dropout other draws on each rank, where the ranks have no batch in common.
  std::int64_t salt = 0;

  [[nodiscard]] static Shard whole(std::int64_t rows) { return {0, rows, rows}; }

  /// A shard of a batch that all ranks hold. The first ranks take a row more than the others.
  [[nodiscard]] static Shard split(std::int64_t total, const Communicator* communicator) {
    if (communicator == nullptr) return whole(total);
    const std::int64_t rank = communicator->rank();
    if (rank >= total) return {0, 1, total, false};
    const std::int64_t each = total / communicator->size();
    const std::int64_t extra = total % communicator->size();
    return {(rank * each) + std::min(rank, extra), each + (rank < extra ? 1 : 0), total};
  }

  /// Rows that this rank alone holds. The others may hold more or fewer, so `total` only tells
  /// whether the batch has several.
  [[nodiscard]] static Shard own(std::int64_t rows, const Communicator* communicator) {
    if (communicator == nullptr) return whole(rows);
    return {.rows = rows, .total = communicator->size() * rows, .salt = communicator->rank()};
  }

  /// For something of which this shard has `count`: how many come before it, and are in the batch.
  [[nodiscard]] std::int64_t before(std::int64_t count) const { return count * first / rows; }
  [[nodiscard]] std::int64_t in_all(std::int64_t count) const { return count * total / rows; }

  friend bool operator==(const Shard&, const Shard&) = default;
};

}  // namespace tenure::detail
