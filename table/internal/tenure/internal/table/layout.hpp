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

namespace tenure::detail::table {

/// What the user or a model knows of a file.
struct LayoutHints {
  /// Some that its header would have.
  std::vector<std::string> names;
  /// The `label_key`s of a model's categories. A row with one is no title, header or total.
  std::set<std::string> labels;
  /// Of the file that the model was trained on.
  std::optional<bool> had_header;
  std::optional<char> separator;
  /// 0 for none.
  std::optional<std::int64_t> header_line;
};

struct Layout {
  char separator;
  /// Of the header or else of the first row, from 1. It is 0 for cells that come from no file.
  std::int64_t first_line;
  bool has_header;
};

/// Throws `FileError` if there is no table, or its first row might be a header or data.
Layout find_layout(const std::filesystem::path& file, std::span<const std::string> first_lines,
                   const LayoutHints& hints);

}  // namespace tenure::detail::table
