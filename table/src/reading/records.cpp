#include "records.hpp"

#include <algorithm>
#include <new>

#include "text.hpp"

namespace tenure::detail::table {

std::size_t Record::used_cells() const {
  std::size_t count = cells.size();
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

std::size_t Record::filled() const {
  return std::ranges::count_if(cells, [](const std::string& cell) { return !cell.empty(); });
}

RecordParser::RecordParser(char separator) {
  csv_init(&parser_, CSV_STRICT | CSV_REPALL_NL);
  csv_set_delim(&parser_, separator);
  csv_set_blk_size(&parser_, 1 << 16);
}

RecordParser::~RecordParser() { csv_free(&parser_); }

std::size_t RecordParser::parse(std::string_view bytes) {
  const auto end_cell = [](void* text, std::size_t length, void* self) {
    std::vector<std::string>& cells = static_cast<RecordParser*>(self)->record_.cells;
    if (cells.size() <= kMaxColumns)
      clean_cell(cells.emplace_back(static_cast<char*>(text), length));
  };
  const auto end_record = [](int /*line_end*/, void* self) {
    static_cast<RecordParser*>(self)->is_open_ = false;
  };
  const std::size_t taken =
      csv_parse(&parser_, bytes.data(), bytes.size(), end_cell, end_record, this);
  if (csv_error(&parser_) == CSV_ENOMEM) throw std::bad_alloc();
  return taken;
}

RecordParser::Status RecordParser::feed(std::string_view line, std::int64_t number) {
  if (!is_open_) {
    record_.line = number;
    record_.cells.clear();
    bytes_ = 0;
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
