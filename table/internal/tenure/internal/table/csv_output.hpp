#pragma once

#include <string>
#include <string_view>

namespace tenure::detail::table {

/// A name or a label as a cell of CSV. Text that a spreadsheet would take for a formula, a date or
/// a number gets an apostrophe in front. A plain number stays one.
std::string csv_cell(std::string_view text);

}  // namespace tenure::detail::table
