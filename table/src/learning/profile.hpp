// What one pass down a column shows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "reading/number_style.hpp"

namespace tenure::detail::table {

struct Label {
  /// A `label_key`.
  std::string key;
  /// The commonest way to write it, and another if there is one.
  std::string spelling;
  std::string other_spelling;
  std::int64_t count = 0;
};

struct ColumnProfile {
  ColumnProfile(const Table& table, std::size_t column, const RowSet& rows,
                const MissingWords& missing);

  /// Of all rows: it is a matter of reading the file, and tells nothing of the values.
  NumberStyle style;

  std::int64_t numbers = 0;
  /// Dates are words too. What may stand for a missing number is neither.
  std::int64_t words = 0;
  std::int64_t dates = 0;
  FirstCell first_word;

  /// As labels: the cells that are missing, and the others, the commonest first.
  std::int64_t missing_count = 0;
  std::int64_t labelled = 0;
  std::vector<Label> labels;
  /// There are too many to keep, so `labels` has only those that came early.
  bool has_more_labels = false;

  /// Whether most cells have a value of their own.
  [[nodiscard]] bool is_mostly_distinct() const;
};

struct Moments {
  /// Throws `FileError` at a cell that is not a number.
  Moments(const Table& table, std::size_t column, const RowSet& rows, DecimalMark mark,
          const MissingWords& missing);

  std::int64_t count = 0;
  std::int64_t missing_count = 0;
  double mean = 0;
  double deviation = 0;
  double min = 0;
  double max = 0;
  bool is_whole = true;
  bool is_ascending = true;
};

}  // namespace tenure::detail::table
