#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tenure/internal/api.hpp>
#include <tenure/internal/table/layout.hpp>
#include <tenure/internal/table/messages.hpp>

namespace tenure::detail::table {

/// For each row of a table, whether it is selected.
using RowSet = std::vector<bool>;

/// The cells of a CSV or TSV file, as cleaned text. It takes about the file's size in memory.
class TENURE_INTERNAL_API Table {
 public:
  /// Reads the file once, with a note for what it leaves out. Throws `FileError` if it has no rows.
  Table(std::filesystem::path file, const LayoutHints& hints, NoteHandler on_note);
  /// Holds cells that come from no file: for each name, a column with a cell in every row.
  /// Messages name `operation` in place of a file, and rows, from 0, in place of lines.
  Table(const char* operation, char separator, std::vector<std::string> names,
        std::span<const std::vector<std::string>> rows, NoteHandler on_note);

  [[nodiscard]] bool is_file() const { return layout_.first_line > 0; }
  [[nodiscard]] const std::filesystem::path& file() const { return file_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] std::int64_t rows() const { return std::ssize(lines_); }
  [[nodiscard]] std::size_t columns() const { return names_.size(); }
  [[nodiscard]] std::int64_t line(std::int64_t row) const { return lines_.at(row); }
  /// The lines of the records below the header that are no rows, such as totals, in order.
  [[nodiscard]] const std::vector<std::int64_t>& skipped_lines() const { return skipped_lines_; }
  /// A row's location, such as "line 7", or "row 0" if the cells come from no file.
  [[nodiscard]] std::string line_of(std::int64_t row) const;

  [[nodiscard]] bool is_named(std::size_t column) const { return !names_.at(column).empty(); }
  /// A column's name in the header or, if it has none, a name such as "column 3".
  [[nodiscard]] std::string name_of(std::size_t column) const;
  /// The column with this name, or else one spelled alike. Throws `FileError` if there are two.
  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;
  /// The first few column names, for messages.
  [[nodiscard]] std::string list_names() const;
  /// Whether a column has neither a name nor a value, as when each line ends in a separator.
  [[nodiscard]] bool is_blank_column(std::size_t column) const;

  /// The number of blocks that the rows are stored in. Threads may each work on a block.
  [[nodiscard]] std::size_t blocks() const { return blocks_.size(); }
  /// Calls `visit(row, cell)` for each of a column's cells in one block.
  template <class Visit>
  void visit_block(std::size_t block, std::size_t column, const Visit& visit) const {
    const std::string& cells = blocks_[block].columns[column];
    std::int64_t row = blocks_[block].first_row;
    for (const char* at = cells.data(); at != cells.data() + cells.size(); ++row) {
      const std::string_view cell(at);
      visit(row, cell);
      at += cell.size() + 1;
    }
  }
  template <class Visit>
  void visit(std::size_t column, const Visit& visit) const {
    for (std::size_t block = 0; block < blocks(); ++block) visit_block(block, column, visit);
  }

  /// A cell's location, such as `line 7, column "age"`.
  [[nodiscard]] std::string location_of(std::int64_t row, std::size_t column) const;
  template <class... Parts>
  [[noreturn]] void fail_at(std::int64_t row, std::size_t column,
                            fmt::format_string<Parts...> cause, Parts&&... parts) const {
    fail(file_, "{}: {}", location_of(row, column),
         fmt::format(cause, std::forward<Parts>(parts)...));
  }
  /// Sends a line to the note handler, if there is one.
  template <class... Parts>
  void note(fmt::format_string<Parts...> text, Parts&&... parts) const {
    if (on_note_) on_note_(fmt::format(text, std::forward<Parts>(parts)...));
  }

 private:
  class Builder;

  struct Block {
    std::int64_t first_row;
    /// Each column's cells, joined, with a zero byte after each.
    std::vector<std::string> columns;
  };

  [[nodiscard]] std::string title_of(std::size_t column) const;

  std::filesystem::path file_;
  NoteHandler on_note_;
  Layout layout_{};
  std::vector<std::string> names_;
  /// The columns' positions, by the `key_of` their names.
  std::multimap<std::string, std::size_t> index_;
  std::vector<Block> blocks_;
  std::vector<std::int64_t> lines_;
  std::vector<std::int64_t> skipped_lines_;
};

}  // namespace tenure::detail::table
