#include <algorithm>
#include <array>
#include <utility>

#include <tenure/internal/table/table.hpp>

#include "lines.hpp"
#include "records.hpp"
#include "text.hpp"

namespace tenure::detail::table {
namespace {

/// Reads enough lines to find the layout.
std::vector<std::string> read_first_lines(LineReader& reader, const LayoutHints& hints) {
  constexpr std::int64_t kLines = 200;
  std::vector<std::string> lines;
  std::size_t bytes = 0;
  for (std::int64_t filled = 0; filled < kLines && bytes < 2 * kMaxLineBytes;) {
    const auto line = reader.next();
    if (!line) break;
    const bool counts = reader.number() >= hints.flags.header_line.value_or(0) && !line->empty();
    lines.emplace_back(counts ? *line : "");
    bytes += lines.back().size() + sizeof(std::string);
    filled += counts ? 1 : 0;
  }
  return lines;
}

/// NumPy writes "# " before the first name of a header.
std::string name_key(std::string_view name) {
  return key_of(name.substr(name.starts_with("# ") ? 2 : 0));
}

const char* separator_name(char separator) {
  return separator == ','   ? "commas"
         : separator == ';' ? "semicolons"
         : separator == '|' ? "bars"
         : separator == ' ' ? "spaces"
                            : "tabs";
}

}  // namespace

/// Builds the table from the file's lines, starting at the header or the first row.
class Table::Builder {
 public:
  Builder(Table& table, const LayoutHints& hints)
      : table_(table), hints_(hints), parser_(table.layout_.separator) {}

  void take_line(std::string_view line, std::int64_t number, std::string_view next) {
    const RecordParser::Status status = parser_.feed(line, number, next);
    Record& record = parser_.record();
    is_open_ = status == RecordParser::Status::open;
    if (status == RecordParser::Status::malformed) {
      fail_in_quotes(
          number == record.line
              ? "text follows the closing quote; a quote inside quotes is written twice"
              : fmt::format("its quote is not closed, or text follows that in line {}", number));
    }
    if (parser_.bytes() > kMaxLineBytes + 1) {
      fail_in_quotes(fmt::format("its quote is not closed within {} MiB", kMaxLineBytes >> 20));
    }
    if (is_open_) return;
    if (record.cells.empty()) {
      if (table_.columns() == 1) empty_lines_.push_back(number);
      return;
    }
    // In a single column, an empty line is an empty cell, unless it trails the table.
    for (const std::int64_t empty : std::exchange(empty_lines_, {})) take_record({empty, {""}});
    if (number > record.line && !std::exchange(has_spanned_, true)) {
      table_.note("{}: lines {} to {} are one row, as a quoted cell spans them", name(),
                  record.line, number);
    }
    take_record(record);
  }

  void finish() {
    if (is_open_) fail_in_quotes("its quote is never closed");
    constexpr int kMaxTotalRows = 6;
    for (int totals = 0; totals < kMaxTotalRows && ends_with_totals(); ++totals) {
      table_.note("{}: line {} is left out, as it holds totals", name(), table_.lines_.back());
      table_.skipped_lines_.push_back(table_.lines_.back());
      table_.lines_.pop_back();
      for (std::string& cells : table_.blocks_.back().columns) cells.erase(last_cell_in(cells));
      if (table_.blocks_.back().first_row == table_.rows()) table_.blocks_.pop_back();
    }
    std::ranges::sort(table_.skipped_lines_);
    if (repeated_headers_ > 0) {
      table_.note("{}: {} left out for repeating the header", name(),
                  counted(repeated_headers_, "line"));
    }
    if (table_.rows() == 0) fail(table_.file_, "there is a header, but no rows below it");
  }

 private:
  [[nodiscard]] std::string name() const { return text_of(table_.file_); }

  [[noreturn]] void fail_in_quotes(const std::string& cause) {
    const Record& record = parser_.record();
    fail(table_.file_, "line {}, {}: {}", record.line, table_.title_of(record.cells.size()), cause);
  }

  void take_record(const Record& record) {
    if (record.cells.size() > kMaxColumns) {
      fail(table_.file_, "line {} has more columns than the limit of {}", record.line, kMaxColumns);
    }
    if (record.used_cells() == 0) {
      blank_lines_.push_back(record.line);
    } else if (table_.names_.empty()) {
      start_with(record);
      if (table_.layout_.has_header) return;
    }
    // Blank records wait for the first that shows the table's width.
    if (table_.names_.empty()) return;
    for (const std::int64_t line : std::exchange(blank_lines_, {})) {
      hints_.keeps_blank_rows ? append({line, {}}) : table_.skipped_lines_.push_back(line);
    }
    if (record.used_cells() == 0) return;
    if (std::ranges::equal(std::span(record.cells).first(record.used_cells()), header_keys_, {},
                           key_of)) {
      ++repeated_headers_;
      table_.skipped_lines_.push_back(record.line);
    } else {
      require_fit(record);
      append(record);
    }
  }

  void start_with(const Record& first) {
    std::vector<std::string>& names = table_.names_ = first.cells;
    if (table_.layout_.has_row_names) names.emplace(names.begin());
    min_cells_ = first.used_cells() + names.size() - first.cells.size();
    if (table_.layout_.has_header) {
      header_keys_.resize(first.used_cells());
      std::ranges::transform(std::span(first.cells).first(first.used_cells()), header_keys_.begin(),
                             key_of);
    } else {
      std::ranges::fill(names, "");
    }
    for (std::size_t column = 0; column < table_.columns(); ++column) {
      table_.index_.emplace(name_key(table_.name_of(column)), column);
    }
  }

  void require_fit(const Record& record) const {
    const char* reference = table_.layout_.has_header ? "the header" : "the first row";
    if (record.cells.size() < min_cells_) {
      fail(table_.file_, "line {}, {}: the row ends before it, with {} where {} has {}",
           record.line, table_.title_of(record.cells.size()),
           counted(std::ssize(record.cells), "cell"), reference, min_cells_);
    }
    if (record.used_cells() > table_.columns()) {
      fail(table_.file_, "line {}, column {}: {} lies beyond {}; a cell with {} in it needs quotes",
           record.line, record.used_cells(), in_quotes(record.cells[record.used_cells() - 1]),
           reference, separator_name(table_.layout_.separator));
    }
  }

  /// Whether the last row begins with a word such as "Total", which no other row has in that
  /// column.
  [[nodiscard]] bool ends_with_totals() const {
    constexpr std::array kWords{"total",  "totals", "grand total", "sum",     "subtotal", "summe",
                                "gesamt", "totale", "totaal",      "average", "mean",     "count"};
    if (table_.rows() < 2) return false;
    std::size_t column = 0;
    std::string word;
    for (const std::string& cells : table_.blocks_.back().columns) {
      word = key_of(&cells[last_cell_in(cells)]);
      if (!word.empty()) break;
      ++column;
    }
    if (hints_.labels.contains(word)) return false;
    if (word.ends_with(':')) word.pop_back();
    if (std::ranges::count(kWords, word) == 0) return false;
    bool recurs = false;
    table_.visit(column, [&](std::int64_t row, std::string_view cell) {
      recurs = recurs || (row + 1 < table_.rows() && key_of(cell) == word);
    });
    return !recurs;
  }

  static std::size_t last_cell_in(const std::string& cells) {
    return cells.size() < 2 ? 0 : cells.rfind('\0', cells.size() - 2) + 1;
  }

  void append(const Record& record) {
    const std::size_t block_bytes = std::max<std::size_t>(1 << 20, 256 * table_.columns());
    std::vector<Block>& blocks = table_.blocks_;
    if (blocks.empty() || bytes_in_block_ >= block_bytes) {
      if (!blocks.empty())
        std::ranges::for_each(blocks.back().columns, &std::string::shrink_to_fit);
      blocks.push_back({table_.rows(), std::vector<std::string>(table_.columns())});
      bytes_in_block_ = 0;
    }
    for (std::size_t column = 0; column < table_.columns(); ++column) {
      const std::string_view cell =
          column < record.cells.size() ? std::string_view(record.cells[column]) : "";
      blocks.back().columns[column].append(cell.data(), cell.size() + 1);
      bytes_in_block_ += cell.size() + 1;
    }
    table_.lines_.push_back(record.line);
  }

  Table& table_;
  const LayoutHints& hints_;
  RecordParser parser_;
  std::vector<std::string> header_keys_;
  std::vector<std::int64_t> empty_lines_;
  std::vector<std::int64_t> blank_lines_;
  std::size_t min_cells_ = 0;
  std::size_t bytes_in_block_ = 0;
  std::int64_t repeated_headers_ = 0;
  bool is_open_ = false;
  bool has_spanned_ = false;
};

Table::Table(std::filesystem::path file, const LayoutHints& hints, NoteHandler on_note)
    : file_(std::move(file)), on_note_(std::move(on_note)) {
  LineReader reader(file_, hints.flags.charset, on_note_);
  const std::vector<std::string> first_lines = read_first_lines(reader, hints);
  layout_ = find_layout(file_, first_lines, hints);
  if (layout_.titles > 0) {
    note("{}: {} above line {} left out, as titles", text_of(file_),
         counted(layout_.titles, "line"), layout_.first_line);
  }

  if (layout_.has_row_names)
    note("{}: the header is a cell short, so column 1 is taken for row names", text_of(file_));

  Builder builder(*this, hints);
  std::int64_t number = layout_.first_line;
  for (std::string line = first_lines.at(number - 1);; ++number) {
    const auto next = number < std::ssize(first_lines) ? first_lines[number] : reader.next();
    builder.take_line(line, number, next.value_or(line));
    if (!next) break;
    line = *next;
  }
  builder.finish();
  note("{}: {} of {}, parted by {}; {} line {}", text_of(file_), counted(rows(), "row"),
       counted(std::ssize(names_), "column"), separator_name(layout_.separator),
       layout_.has_header ? "the header is in" : "there is no header, and the rows begin in",
       layout_.has_header ? layout_.first_line : lines_.front());
}

Table::Table(const char* operation, char separator, std::vector<std::string> names,
             std::span<const std::vector<std::string>> rows, NoteHandler on_note)
    : file_(operation),
      on_note_(std::move(on_note)),
      layout_{separator, 0, true},
      names_(std::move(names)) {
  Block block{0, std::vector<std::string>(columns())};
  for (const std::vector<std::string>& cells : rows) {
    for (std::size_t column = 0; column < columns(); ++column) {
      std::string cell = cells.at(column);
      clean_cell(cell);
      block.columns[column].append(cell.c_str(), cell.size() + 1);
    }
    lines_.push_back(std::ssize(lines_));
  }
  blocks_.push_back(std::move(block));
}

std::string Table::line_of(std::int64_t row) const {
  return fmt::format("{} {}", is_file() ? "line" : "row", lines_.at(row));
}

std::string Table::name_of(std::size_t column) const {
  return is_named(column) ? names_[column] : fmt::format("column {}", column + 1);
}

std::string Table::title_of(std::size_t column) const {
  const bool has_name = column < columns() && is_named(column);
  return "column " + (has_name ? in_quotes(names_[column]) : std::to_string(column + 1));
}

std::string Table::location_of(std::int64_t row, std::size_t column) const {
  return fmt::format("{}, {}", line_of(row), title_of(column));
}

std::optional<std::size_t> Table::find(std::string_view name) const {
  const auto [first, last] = index_.equal_range(name_key(name));
  if (first == last) return std::nullopt;
  if (std::next(first) == last) return first->second;
  const auto is_exact = [&](const auto& entry) { return name_of(entry.second) == name; };
  if (std::count_if(first, last, is_exact) == 1) return std::find_if(first, last, is_exact)->second;
  fail(file_, "line {}: columns {} and {} are both named {}; rename one", layout_.first_line,
       first->second + 1, std::next(first)->second + 1, in_quotes(name));
}

std::string Table::list_names() const {
  std::vector<std::string> names(columns());
  for (std::size_t column = 0; column < columns(); ++column)
    names[column] = in_quotes(name_of(column));
  return shortened(names, 30);
}

bool Table::is_blank_column(std::size_t column) const {
  return !is_named(column) && std::ranges::all_of(blocks_, [column](const Block& block) {
    return block.columns[column].find_first_not_of('\0') == std::string::npos;
  });
}

}  // namespace tenure::detail::table
