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
  /// The count of cells that are not empty.
  [[nodiscard]] std::size_t filled() const;
};

/// Splits lines into cells, as RFC 4180 does. A quote within an unquoted cell is just a character.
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

  Status feed(std::string_view line, std::int64_t number);
  [[nodiscard]] Record& record() { return record_; }
  /// The size of the current record so far.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  /// Returns the number of bytes that libcsv consumed.
  std::size_t parse(std::string_view bytes);

  csv_parser parser_{};
  Record record_;
  std::size_t bytes_ = 0;
  bool is_open_ = false;
};

}  // namespace tenure::detail::table
