#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <csv.h>

namespace tenure::detail::table {

inline constexpr std::size_t kMaxColumns = 65'536;

struct Record {
  /// The line on which the record begins.
  std::int64_t line = 0;
  /// The cleaned cells. Any past the first `kMaxColumns` + 1 are dropped.
  std::vector<std::string> cells;

  /// The count of cells up to the last that is not empty.
  [[nodiscard]] std::size_t used_cells() const;
};

/// Splits lines into cells, as RFC 4180 does. A quote within an unquoted cell is just a character.
/// So is any quote in a line that has the right number of tabs, unless it encloses a whole cell.
class RecordParser {
 public:
  enum class Status : std::uint8_t {
    complete,
    /// A quoted cell goes on in the next line.
    open,
    /// Text follows a closing quote, in the cell after the last one of `record()`. The next line
    /// starts a new record.
    malformed,
  };

  explicit RecordParser(char separator);
  RecordParser(const RecordParser&) = delete;
  RecordParser& operator=(const RecordParser&) = delete;
  ~RecordParser();

  /// `next` is the following line or, at the end, the same one.
  Status feed(std::string_view line, std::int64_t number, std::string_view next);
  [[nodiscard]] Record& record() { return record_; }
  /// The size of the current record so far.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  /// Returns the number of bytes that libcsv consumed.
  std::size_t parse(std::string_view bytes);
  void add_cell(std::string_view cell);
  /// Splits a line that libcsv would misread, or returns false.
  bool split_plain(std::string_view line, std::string_view next);

  csv_parser parser_{};
  Record record_;
  std::size_t bytes_ = 0;
  /// The number of cells in the last record that had any.
  std::size_t width_ = 0;
  bool is_open_ = false;
};

}  // namespace tenure::detail::table
