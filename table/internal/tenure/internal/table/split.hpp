// Which rows train, and which are held out.
#pragma once

#include <tenure/internal/table/encoding.hpp>
#include <tenure/internal/table/table.hpp>

namespace tenure::detail::table {

/// The rows whose target is not missing. If it `is_text`, "none" is a class. Throws `FileError` if
/// there are no such rows.
RowSet rows_with_target(const Table& table, const Column& target, bool is_text,
                        const MissingWords& missing);
void note_rows_without_target(const Table& table, std::size_t target, const RowSet& rows_with);

struct SplitOptions {
  double share = 0;
  std::uint64_t seed = 0;
  /// Whether each class gives its share. A checkpoint of release 0.1.0 resumes without that.
  bool is_stratified = true;
};

struct TENURE_INTERNAL_API Split {
  /// Holds out a random share of the selected rows, for which `classes` has the labels. Every class
  /// keeps a training row.
  Split(const RowSet& rows, std::span<const std::int64_t> classes, const SplitOptions& options);
  /// The same by a table's target. It warns of classes that have no validation row.
  Split(const Table& table, const Column& target, const RowSet& rows, const SplitOptions& options);

  RowSet training;
  RowSet validation;
};

}  // namespace tenure::detail::table
