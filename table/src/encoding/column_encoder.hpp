#pragma once

#include <atomic>
#include <mutex>

#include "reading/number_style.hpp"

namespace tenure::detail::table {

/// Encodes one column's cells, and collects what is to be said of them. Threads may share it.
class ColumnEncoder {
 public:
  /// The column has this table's position, decimal mark and order of dates. `scaling` has a map
  /// for each of its inputs, or is empty.
  ColumnEncoder(const Table& table, Column column, const MissingWords& missing,
                std::span<const Affine> scaling);

  [[nodiscard]] const Column& column() const { return column_; }
  /// Whether a category's index says all about the inputs.
  [[nodiscard]] bool is_one_hot() const;

  /// The index of the cell's label, or -1.
  std::int64_t label(std::int64_t row, std::string_view cell);
  float target_value(std::int64_t row, std::string_view cell, bool clips);
  void write_inputs(std::int64_t row, std::string_view cell, float* inputs);

  /// Warns of clipped cells and, in `new_data`, of all that differs from the training rows.
  void report(bool new_data, const char* unknown_counts_as) const;
  void require_known_cell() const;

 private:
  /// Counts the cells that deserve one kind of warning, and keeps the first.
  struct Tally {
    void add(std::int64_t row, std::string_view cell);

    std::mutex mutex;
    std::int64_t count = 0;
    FirstCell first;
  };

  std::optional<double> number(std::int64_t row, std::string_view cell);
  double clipped(std::int64_t row, std::string_view cell, double value);
  [[nodiscard]] float as_float(std::int64_t row, double value) const;

  const Table& table_;
  Column column_;
  const MissingWords& missing_;
  LabelIndex labels_;
  std::vector<Affine> scaling_;
  bool is_standardised_;
  bool takes_truths_;
  std::atomic<bool> has_known_ = false;
  Tally unknown_, respelled_, filled_, far_, clipped_;
};

}  // namespace tenure::detail::table
