// Which rows of a table train, and which are held out.
#pragma once

#include <cstdint>

#include <tenure/internal/table/cells.hpp>
#include <tenure/internal/table/table.hpp>

namespace tenure::detail::table {

/// Among classes that are words, "none" is one. Throws `FileError` if there are no such rows.
RowSet rows_with_target(const Table& table, std::size_t target, bool classifies,
                        const MissingWords& missing);
void note_rows_without_target(const Table& table, std::size_t target, const RowSet& rows_with);

struct Split {
  /// Holds out that share of the rows, at random.
  Split(const RowSet& rows, double share, std::uint64_t seed);

  /// Gives training one row of each class that it would not meet otherwise.
  void keep_rare_classes(const Table& table, std::size_t target);

  RowSet training;
  RowSet validation;
};

}  // namespace tenure::detail::table
