// The flags that say how to read a table, and overrule what would be decided about it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tenure/internal/table/cells.hpp>
#include <tenure/internal/table/dates.hpp>
#include <tenure/internal/table/numbers.hpp>

namespace tenure::detail::table {

/// The last line of a file that may be named as its header.
inline constexpr std::int64_t kMaxHeaderLine = 100'000;
/// The separators, in the order of preference. A space stands for any run of blanks.
inline constexpr std::string_view kSeparators = "\t;,| ";

struct TableFlags {
  std::optional<std::string> target;
  std::optional<std::string> charset;
  std::optional<char> separator;
  /// The header's line, from 1, or 0 if there is no header.
  std::optional<std::int64_t> header_line;
  std::optional<DecimalMark> mark;
  /// The words of --missing and --not-missing, as they were typed.
  MissingWords missing;
  /// Each entry of these four lists names one column, or several separated by commas.
  std::vector<std::string> ignored;
  std::vector<std::string> numeric;
  std::vector<std::string> categorical;
  std::vector<std::string> dates;
  std::optional<DateOrder> date_order;
  std::optional<bool> classifies;
  bool log_target = false;
  bool keeps_outliers = false;
  bool allows_unknown = false;

  friend bool operator==(const TableFlags&, const TableFlags&) = default;
};

}  // namespace tenure::detail::table
