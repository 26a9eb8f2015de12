// The rules that infer a column's kind. docs/tables.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "moments.hpp"
#include "profile.hpp"

namespace tenure::detail::table {

enum class ColumnKind : std::uint8_t {
  number,
  category,
  calendar,
  // Columns of the remaining kinds are left out of the inputs.
  ignored,
  identifier,
  text,
  dates,
  constant,
  empty,
};

/// The most categories that a column keeps: by default, and with --categorical.
inline constexpr std::size_t kDefaultCategories = 100;
inline constexpr std::size_t kMaxCategories = 1000;

/// Throws `FileError` for a stray word among numbers.
ColumnKind infer_kind(const Table& table, const ColumnProfile& profile);
/// Whether a column that `infer_kind` found to be numeric only numbers or identifies the rows.
bool is_row_identifier(const Table& table, const ColumnProfile& profile, const Moments& moments);

/// Whether a target holds classes. Throws as `infer_kind` does.
bool holds_classes(const Table& table, const ColumnProfile& profile);

/// The spellings of the `limit` commonest labels, sorted by numeric value and then by key.
std::vector<std::string> ordered_labels(const ColumnProfile& profile, std::size_t limit);

}  // namespace tenure::detail::table
