#pragma once

#include <cstdint>
#include <vector>

#include <tenure/internal/api.hpp>
#include <tenure/internal/table/columns.hpp>
#include <tenure/io/data.hpp>

namespace tenure::detail::table {

/// Turns rows of a table into numbers. Throws `FileError` at a cell that it cannot encode.
class TENURE_INTERNAL_API Encoder {
 public:
  enum class Use : std::uint8_t {
    /// For the table that the encoding was just learnt from, whose decimal marks are known. The
    /// other uses infer the marks, and warn of values that training did not have.
    first_training,
    with_targets,
    prediction,
  };

  /// Keeps references to the table and the encoding.
  Encoder(const Table& table, const Encoding& encoding, const TableFlags& flags, Use use);

  /// The inputs for the selected rows, standardised if the encoding has scalings.
  [[nodiscard]] HostMatrix inputs(const RowSet& rows) const;
  /// The targets of the selected rows, each of which must have one.
  [[nodiscard]] Targets targets(const RowSet& rows) const;

  /// The target's position. Throws `FileError` if the table lacks that column.
  [[nodiscard]] std::size_t target_column() const;
  [[nodiscard]] const MissingWords& missing() const { return missing_; }

 private:
  class Input;

  const Table& table_;
  const Encoding& encoding_;
  Use use_;
  MissingWords missing_;
  ColumnMap positions_;
  /// The decimal mark of each input column, followed by the target's unless this is a prediction.
  std::vector<std::optional<DecimalMark>> marks_;
};

/// The inputs for every row of a table, which needs no target.
TENURE_INTERNAL_API HostMatrix encode_for_prediction(const Table& table, const Encoding& encoding,
                                                     const TableFlags& flags);

}  // namespace tenure::detail::table
