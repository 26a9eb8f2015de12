// The rules that say what a column is. docs/tables.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "profile.hpp"

namespace tenure::detail::table {

enum class ColumnKind : std::uint8_t {
  number,
  category,
  // The others are left out.
  ignored,
  identifier,
  text,
  dates,
  constant,
  empty,
};

/// The most categories that a column keeps: unasked, and with --categorical.
inline constexpr std::size_t kDefaultCategories = 100;
inline constexpr std::size_t kMaxCategories = 1000;

/// Throws `FileError` for a stray word among numbers.
ColumnKind infer_kind(const Table& table, const ColumnProfile& profile);
/// A second look at a column of numbers, for those that only count or name rows.
bool is_row_identifier(const Table& table, const ColumnProfile& profile, const Moments& moments);

/// Whether a target holds classes. Throws as `infer_kind` does.
bool holds_classes(const Table& table, const ColumnProfile& profile);

/// The spellings of the commonest labels, in the order of their numbers or their keys.
std::vector<std::string> ordered_labels(const ColumnProfile& profile, std::size_t limit);

}  // namespace tenure::detail::table
