// The rules that say what a column is. docs/tables.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "survey.hpp"

namespace tenure::detail::table {

enum class Verdict : std::uint8_t {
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
inline constexpr std::size_t kUsualCategories = 100;
inline constexpr std::size_t kMaxCategories = 1000;

/// Throws `FileError` for a stray word among numbers.
Verdict verdict_on(const Table& table, const Survey& survey);
/// A second look at a column of numbers, for those that only count or name rows.
bool numbers_its_rows(const Table& table, const Survey& survey, const Moments& moments);

/// Whether a target holds classes. Throws as `verdict_on` does.
bool holds_classes(const Table& table, const Survey& survey);

/// The spellings of the commonest labels, in the order of their numbers or their keys.
std::vector<std::string> ordered_labels(const Survey& survey, std::size_t most);

}  // namespace tenure::detail::table
