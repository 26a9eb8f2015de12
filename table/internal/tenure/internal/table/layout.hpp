// Finds the separator and the header from a file's first lines.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <tenure/internal/api.hpp>

namespace tenure::detail::table {

/// What the flags or a model's encoding say about a file.
struct LayoutHints {
  /// Column names that the header is expected to have.
  std::vector<std::string> names;
  /// The `label_key`s of a model's categories. A row with one is no title, header or total.
  std::set<std::string> labels;
  /// Whether the model's training file had a header.
  std::optional<bool> had_header;
  std::optional<char> separator;
  /// The header's line, from 1, or 0 if there is no header.
  std::optional<std::int64_t> header_line;
};

struct Layout {
  char separator;
  /// The line of the header or, without one, of the first row, from 1. It is 0 for cells that come
  /// from no file.
  std::int64_t first_line;
  bool has_header;
};

/// Throws `FileError` if the lines hold no table, or if its first row could be either a header or
/// data.
TENURE_INTERNAL_API Layout find_layout(const std::filesystem::path& file,
                                       std::span<const std::string> first_lines,
                                       const LayoutHints& hints);

}  // namespace tenure::detail::table
