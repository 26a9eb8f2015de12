#pragma once

#include <tenure/internal/table/encoding.hpp>
#include <tenure/internal/table/table.hpp>

namespace tenure::detail::table {

/// The order of a column's dates: `given`, or the only one that its cells allow, or else its own.
/// Returns nullopt if no date depends on it. Throws `FileError` if one does, and nothing decides.
std::optional<DateOrder> find_date_order(const Table& table, const Column& column,
                                         std::optional<DateOrder> given);

}  // namespace tenure::detail::table
