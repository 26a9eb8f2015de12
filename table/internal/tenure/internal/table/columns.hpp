// Finds the columns that flags and models speak of.
#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <tenure/internal/table/encoding.hpp>
#include <tenure/internal/table/flags.hpp>
#include <tenure/internal/table/table.hpp>

namespace tenure::detail::table {

/// Reads a table whose header would have the target of the flags, and the model's columns if it has
/// any.
Table read_table(const std::filesystem::path& file, const TableFlags& flags,
                 const std::optional<Encoding>& encoding, NoteHandler on_note);

/// By name, by number from 1, or "last". Throws `FileError`, naming the flag, if there is none.
std::size_t column_for(const Table& table, const std::string& name, const char* flag);
std::set<std::size_t> columns_for(const Table& table, const std::vector<std::string>& lists,
                                  const char* flag);

/// Without the void ones at the end.
std::size_t used_columns(const Table& table);

/// For rows that need no target. Throws `FileError` if lines such as 1,5 might be one number or
/// two.
void refuse_ambiguous_comma(const Table& table, const Encoding& encoding, const TableFlags& flags);

/// Where a table has a model's columns.
struct ColumnMap {
  /// By name if both this file and the training file have a header, and otherwise by position.
  /// Throws `FileError` if an input is not there. A table that comes from no file must have just
  /// the inputs, in order.
  ColumnMap(const Table& table, const Encoding& encoding, const TableFlags& flags);

  std::vector<std::size_t> inputs;
  std::optional<std::size_t> target;
};

}  // namespace tenure::detail::table
