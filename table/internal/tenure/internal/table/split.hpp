// Which rows of a table train, and which are held out.
#pragma once

#include <cstdint>

#include <tenure/internal/api.hpp>
#include <tenure/internal/table/cells.hpp>
#include <tenure/internal/table/table.hpp>

namespace tenure::detail::table {

/// The rows whose target is not missing. Where the classes are words, "none" is a class. Throws
/// `FileError` if there are no such rows.
TENURE_INTERNAL_API RowSet rows_with_target(const Table& table, std::size_t target, bool classifies,
                                            const MissingWords& missing);
TENURE_INTERNAL_API void note_rows_without_target(const Table& table, std::size_t target,
                                                  const RowSet& rows_with);

struct TENURE_INTERNAL_API Split {
  /// Holds out a random `share` of the selected rows for validation.
  Split(const RowSet& rows, double share, std::uint64_t seed);

  /// Moves one validation row to training for each class that training would otherwise lack.
  void keep_rare_classes(const Table& table, std::size_t target);

  RowSet training;
  RowSet validation;
};

}  // namespace tenure::detail::table
