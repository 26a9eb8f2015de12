#include "records.hpp"

#include <algorithm>
#include <iomanip>
#include <new>
#include <sstream>
#include <utility>

#include "text.hpp"

namespace tenure::detail::table {
namespace {

/// The text inside a well-formed quoted cell. Any other cell is returned as it is.
std::string unquoted(std::string_view cell) {
  const std::size_t first = cell.find_first_not_of(' ');
  const std::size_t last = cell.find_last_not_of(' ');
  if (first == last || cell[first] != '"' || cell[last] != '"') return std::string(cell);
  std::string text;
  for (std::size_t at = first + 1; at < last; ++at) {
    text += cell[at];
    if (cell[at] != '"') continue;
    ++at;
    if (at == last || cell[at] != '"') return std::string(cell);
  }
  return text;
}

}  // namespace

std::size_t Record::used_cells() const {
  std::size_t count = cells.size();
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

RecordParser::RecordParser(char separator) {
  csv_init(&parser_, CSV_STRICT | CSV_REPALL_NL);
  csv_set_delim(&parser_, separator);
  csv_set_blk_size(&parser_, 1 << 16);
}

RecordParser::~RecordParser() { csv_free(&parser_); }

void RecordParser::add_cell(std::string_view cell) {
  if (record_.cells.size() <= kMaxColumns) clean_cell(record_.cells.emplace_back(cell));
}

bool RecordParser::split_plain(std::string_view line, std::string_view next) {
  if (parser_.delim_char == ' ') {
    // NumPy writes "# " before a header.
    std::istringstream cells{std::string(line.substr(line.starts_with("# ") ? 2 : 0))};
    for (std::string cell; cells >> std::quoted(cell);) add_cell(cell);
    return true;
  }
  if (parser_.delim_char != '\t' || line.find('"') == std::string_view::npos) return false;
  const std::size_t cells = std::ranges::count(line, '\t') + 1;
  const std::string_view last = line.substr(line.rfind('\t') + 1);
  const bool may_go_on = last.starts_with('"') && std::ranges::count(last, '"') % 2 == 1;
  const bool fits_next = std::cmp_equal(cells, std::ranges::count(next, '\t') + 1);
  const bool is_whole =
      width_ == 0 ? fits_next && !may_go_on : cells == width_ && (fits_next || !may_go_on);
  if (cells == 1 || !is_whole) return false;
  for (std::size_t at = 0, end = 0; end != std::string_view::npos; at = end + 1) {
    end = line.find('\t', at);
    add_cell(unquoted(line.substr(at, end - at)));
  }
  return true;
}

std::size_t RecordParser::parse(std::string_view bytes) {
  const auto end_cell = [](void* text, std::size_t length, void* self) {
    static_cast<RecordParser*>(self)->add_cell({static_cast<char*>(text), length});
  };
  const auto end_record = [](int /*line_end*/, void* self) {
    static_cast<RecordParser*>(self)->is_open_ = false;
  };
  const std::size_t taken =
      csv_parse(&parser_, bytes.data(), bytes.size(), end_cell, end_record, this);
  if (csv_error(&parser_) == CSV_ENOMEM) throw std::bad_alloc();
  return taken;
}

RecordParser::Status RecordParser::feed(std::string_view line, std::int64_t number,
                                        std::string_view next) {
  if (!is_open_) {
    if (!record_.cells.empty()) width_ = record_.cells.size();
    record_.line = number;
    record_.cells.clear();
    bytes_ = 0;
    if (split_plain(line, next)) return Status::complete;
    is_open_ = true;
  }
  bytes_ += line.size() + 1;

  // Strict mode stops at any misplaced quote, so it is relaxed for one inside an unquoted cell.
  // Without strict mode, a quote that is never closed would swallow rows unnoticed.
  for (line.remove_prefix(parse(line)); !line.empty(); line.remove_prefix(parse(line))) {
    if (parser_.quoted != 0) {
      csv_fini(&parser_, nullptr, nullptr, nullptr);
      is_open_ = false;
      return Status::malformed;
    }
    csv_set_opts(&parser_, CSV_REPALL_NL);
    line.remove_prefix(parse(line.substr(0, 1)));
    csv_set_opts(&parser_, CSV_STRICT | CSV_REPALL_NL);
  }
  parse("\n");
  return is_open_ ? Status::open : Status::complete;
}

}  // namespace tenure::detail::table
