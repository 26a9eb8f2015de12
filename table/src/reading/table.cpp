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
    const bool counts = reader.number() >= hints.header_line.value_or(0) && !line->empty();
    lines.emplace_back(counts ? *line : "");
    bytes += lines.back().size() + sizeof(std::string);
    filled += counts ? 1 : 0;
  }
  return lines;
}

const char* separator_name(char separator) {
  return separator == ','   ? "commas"
         : separator == ';' ? "semicolons"
         : separator == '|' ? "bars"
                            : "tabs";
}

}  // namespace

/// Builds the table from the file's lines, starting at the header or the first row.
class Table::Builder {
 public:
  Builder(Table& table, const LayoutHints& hints)
      : table_(table), hints_(hints), parser_(table.layout_.separator) {}

  void take_line(std::string_view line, std::int64_t number) {
    const RecordParser::Status status = parser_.feed(line, number);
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
    if (is_open_ || record.used_cells() == 0) return;
    if (number > record.line && !std::exchange(has_spanned_, true)) {
      table_.note("{}: lines {} to {} are one row, as a quoted cell spans them", name(),
                  record.line, number);
    }
    take_record(record);
  }

  void finish() {
    if (is_open_) fail_in_quotes("its quote is never closed");
    while (!tail_.empty() && ends_with_totals()) {
      table_.note("{}: line {} is left out, as it holds totals", name(), tail_.back().line);
      tail_.pop_back();
    }
    for (const Record& record : tail_) append(record);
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

  void take_record(Record& record) {
    if (record.cells.size() > kMaxColumns) {
      fail(table_.file_, "line {} has more columns than the limit of {}", record.line, kMaxColumns);
    }
    if (table_.names_.empty()) {
      start_with(record);
      if (table_.layout_.has_header) return;
    }
    require_fit(record);
    record.cells.resize(table_.columns());
    if (table_.layout_.has_header && record.cells == table_.names_) {
      ++repeated_headers_;
      return;
    }
    constexpr std::size_t kMaxTotalRows = 6;
    if (tail_.size() < kMaxTotalRows) {
      tail_.push_back(record);
      return;
    }
    append(tail_.front());
    std::swap(tail_.front(), record);
    for (std::size_t index = 1; index < kMaxTotalRows; ++index)
      std::swap(tail_[index - 1], tail_[index]);
  }

  void start_with(const Record& first) {
    min_cells_ = first.used_cells();
    table_.names_ = first.cells;
    if (!table_.layout_.has_header) std::ranges::fill(table_.names_, "");
    for (std::size_t column = 0; column < table_.columns(); ++column) {
      table_.index_.emplace(key_of(table_.name_of(column)), column);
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
    const std::vector<std::string>& cells = tail_.back().cells;
    const auto column = std::ranges::find_if_not(cells, &std::string::empty) - cells.begin();
    std::string word = key_of(cells[column]);
    if (hints_.labels.contains(word) || tail_.size() + table_.lines_.size() == 1) return false;
    if (word.ends_with(':')) word.pop_back();
    if (std::ranges::count(kWords, word) == 0) return false;
    bool recurs = std::any_of(tail_.begin(), tail_.end() - 1, [&](const Record& record) {
      return key_of(record.cells[column]) == word;
    });
    table_.visit(column, [&](std::int64_t /*row*/, std::string_view cell) {
      recurs = recurs || key_of(cell) == word;
    });
    return !recurs;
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
      const std::string& cell = record.cells[column];
      blocks.back().columns[column].append(cell.c_str(), cell.size() + 1);
      bytes_in_block_ += cell.size() + 1;
    }
    table_.lines_.push_back(record.line);
  }

  Table& table_;
  const LayoutHints& hints_;
  RecordParser parser_;
  /// The latest rows, held back because they may turn out to be totals at the end of the file.
  std::vector<Record> tail_;
  std::size_t min_cells_ = 0;
  std::size_t bytes_in_block_ = 0;
  std::int64_t repeated_headers_ = 0;
  bool is_open_ = false;
  bool has_spanned_ = false;
};

Table::Table(std::filesystem::path file, const LayoutHints& hints, NoteHandler on_note)
    : file_(std::move(file)), on_note_(std::move(on_note)) {
  LineReader reader(file_, on_note_);
  const std::vector<std::string> first_lines = read_first_lines(reader, hints);
  layout_ = find_layout(file_, first_lines, hints);

  Builder builder(*this, hints);
  for (std::int64_t number = layout_.first_line; number <= std::ssize(first_lines); ++number) {
    builder.take_line(first_lines[number - 1], number);
  }
  while (const auto line = reader.next()) builder.take_line(*line, reader.number());
  builder.finish();
  note("{}: {} of {}, parted by {}; {} line {}", text_of(file_), counted(rows(), "row"),
       counted(std::ssize(names_), "column"), separator_name(layout_.separator),
       layout_.has_header ? "the header is in" : "there is no header, and the rows begin in",
       layout_.first_line);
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
  const auto [first, last] = index_.equal_range(key_of(name));
  if (first == last) return std::nullopt;
  if (std::next(first) != last) {
    fail(file_, "line {}: columns {} and {} are both named {}; rename one", layout_.first_line,
         first->second + 1, std::next(first)->second + 1, in_quotes(name));
  }
  return first->second;
}

std::string Table::list_names() const {
  constexpr std::size_t kShown = 30;
  std::string list;
  for (std::size_t column = 0; column < std::min(columns(), kShown); ++column) {
    list += (column > 0 ? ", " : "") + in_quotes(name_of(column));
  }
  return columns() > kShown ? fmt::format("{} and {} more", list, columns() - kShown) : list;
}

bool Table::is_blank_column(std::size_t column) const {
  return !is_named(column) && std::ranges::all_of(blocks_, [column](const Block& block) {
    return block.columns[column].find_first_not_of('\0') == std::string::npos;
  });
}

}  // namespace tenure::detail::table
