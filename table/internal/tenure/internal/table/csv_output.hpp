#pragma once

#include <string>
#include <string_view>

#include <tenure/internal/api.hpp>

namespace tenure::detail::table {

/// Formats a name or a label as a CSV cell. Text that a spreadsheet would take for a formula, a
/// date or another number gets a leading apostrophe. A plain number is left as it is.
TENURE_INTERNAL_API std::string csv_cell(std::string_view text);

}  // namespace tenure::detail::table
