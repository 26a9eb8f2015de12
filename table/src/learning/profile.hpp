// The statistics that one pass over a column collects.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "reading/number_style.hpp"

namespace tenure::detail::table {

struct Label {
  /// The `label_key` that all of its spellings share.
  std::string key;
  /// The label's commonest spelling, and one other if there is any.
  std::string spelling;
  std::string other_spelling;
  std::int64_t count = 0;
};

struct ColumnProfile {
  ColumnProfile(const Table& table, std::size_t column, const RowSet& rows,
                const MissingWords& missing);

  /// The style is taken from all rows, validation included: it shows how the file is written, and
  /// leaks nothing about the values.
  NumberStyle style;

  std::int64_t numbers = 0;
  /// The cells that are neither numbers nor missing. They include the dates.
  std::int64_t words = 0;
  std::int64_t dates = 0;
  FirstCell first_word;

  /// The column read as categories: the counts of missing and of other cells, and the labels,
  /// commonest first.
  std::int64_t missing_count = 0;
  std::int64_t labelled = 0;
  std::vector<Label> labels;
  /// Whether there were too many labels to keep, so that `labels` has only the earliest.
  bool has_more_labels = false;

  /// Whether most cells have a value that no other has.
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
