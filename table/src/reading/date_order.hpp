#pragma once

#include <tenure/internal/table/table.hpp>

namespace tenure::detail::table {

/// The order of a column's dates: the only one that its cells allow, or else the `trained` one.
/// Returns nullopt if no date depends on it. Throws `FileError` if one does, and nothing decides.
std::optional<DateOrder> find_date_order(const Table& table, std::size_t column,
                                         std::optional<DateOrder> trained);

}  // namespace tenure::detail::table
