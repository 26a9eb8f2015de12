// Tells titles, a header and data apart. docs/table-files.md has the rules.
#pragma once

#include <tenure/internal/table/layout.hpp>

#include "records.hpp"

namespace tenure::detail::table {

enum class Role : std::uint8_t { header, data, either };

bool is_number(const std::string& cell);
bool is_word(const std::string& cell);
/// How many of the expected column names the record has.
std::size_t names_in(const Record& record, const LayoutHints& hints);

Role role_of_first(std::span<const Record> records, const LayoutHints& hints);
/// The number of records that stand above the table. It leaves at least one.
std::ptrdiff_t count_titles(std::span<const Record> records, const LayoutHints& hints);

}  // namespace tenure::detail::table
