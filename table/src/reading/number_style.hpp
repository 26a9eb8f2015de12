// How a column writes its numbers, which takes all of its cells to tell.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tenure/internal/table/cells.hpp>
#include <tenure/internal/table/numbers.hpp>
#include <tenure/internal/table/table.hpp>

namespace tenure::detail::table {

/// The first cell of some kind.
struct FirstCell {
  std::int64_t row = -1;
  std::string cell;

  explicit operator bool() const { return row >= 0; }
  void set_if_first(std::int64_t at, std::string_view text) {
    if (row < 0) *this = {at, std::string(text)};
  }
};

struct NumberStyle {
  std::size_t column = 0;
  /// What the column had in training, in a file of this kind.
  std::optional<DecimalMark> trained_mark;

  FirstCell point;
  FirstCell comma;
  FirstCell ambiguous;
  /// Zero is the same in any unit, and is not an example.
  FirstCell without_unit;
  FirstCell with_unit;
  FirstCell with_other_unit;
  std::string_view unit;

  void add(std::int64_t row, std::string_view cell, const Number& number);
};

/// The mark of each column: the given one, or what its own cells show, or the other columns, or the
/// separator. Nothing if none of them tells and it makes no difference. Throws `FileError` if it
/// does, or if a column mixes marks or units.
std::vector<std::optional<DecimalMark>> resolve_decimal_marks(const Table& table,
                                                              std::span<const NumberStyle> styles,
                                                              std::optional<DecimalMark> given);

/// Nothing for a missing value. Throws `FileError` unless the cell is a number that float32 holds.
std::optional<double> value_at(const Table& table, std::int64_t row, std::size_t column,
                               std::string_view cell, DecimalMark mark,
                               const MissingWords& missing);

}  // namespace tenure::detail::table
