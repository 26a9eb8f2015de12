// Finds the separator and the header from a file's first lines.
#pragma once

#include <filesystem>
#include <set>
#include <span>

#include <tenure/internal/table/flags.hpp>

namespace tenure::detail::table {

/// What the flags or a model's encoding say about a file.
struct LayoutHints {
  TableFlags flags;
  /// The `key_of` each column name that the header is expected to have.
  std::set<std::string> names;
  /// The `label_key`s of a model's categories. A row with one is no title, header or total.
  std::set<std::string> labels;
  /// Whether the model's training file had a header.
  std::optional<bool> had_header;
  bool may_be_one_column = false;
  /// Whether a record of empty cells is a row.
  bool keeps_blank_rows = false;
};

struct Layout {
  char separator;
  /// The line at which the table begins, from 1. It is 0 for cells that come from no file.
  std::int64_t first_line;
  bool has_header;
  /// Whether the header lacks a cell for the first column.
  bool has_row_names = false;
  std::int64_t titles = 0;
};

/// Throws `FileError` if the lines hold no table, or if its first row could be either a header or
/// data. Lines above one that --header names must be empty.
Layout find_layout(const std::filesystem::path& file, std::span<const std::string> first_lines,
                   const LayoutHints& hints);

}  // namespace tenure::detail::table
