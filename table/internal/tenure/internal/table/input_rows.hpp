#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <tenure/internal/api.hpp>
#include <tenure/io/data.hpp>

namespace tenure::detail::table {

/// A model's inputs, in which one number may stand for a category's one-hot inputs.
struct TENURE_INTERNAL_API InputRows {
  HostMatrix stored;
  /// For each stored column: 0 if it is an input, or else the number of its categories. Its cells
  /// are then a category's index, or -1. Empty if every column is an input.
  std::vector<std::int64_t> categories;

  [[nodiscard]] bool is_dense() const { return categories.empty(); }
  [[nodiscard]] std::int64_t rows() const { return stored.rows; }
  [[nodiscard]] std::int64_t features() const;
  /// Writes the inputs of whole rows, from `first` on.
  void expand(std::int64_t first, std::span<float> inputs) const;
};

}  // namespace tenure::detail::table
