#pragma once

#include <cstdint>
#include <vector>

#include <tenure/internal/table/columns.hpp>
#include <tenure/io/data.hpp>

namespace tenure::detail::table {

/// Turns rows of a table into numbers. It throws `FileError` at a cell that it cannot take.
class Encoder {
 public:
  enum class Use : std::uint8_t {
    /// On the table that the encoding was just learnt from, whose decimal marks are known. For the
    /// others, what the model has not met is noted.
    first_training,
    with_targets,
    prediction,
  };

  /// Keeps references to the table and the encoding.
  Encoder(const Table& table, const Encoding& encoding, const TableFlags& flags, Use use);

  /// Standardised, if the encoding has scalings.
  [[nodiscard]] HostMatrix inputs(const RowSet& rows) const;
  /// Each of the rows must have one.
  [[nodiscard]] Targets targets(const RowSet& rows) const;

  /// Throws if the table has no target.
  [[nodiscard]] std::size_t target_column() const;
  [[nodiscard]] const MissingWords& missing() const { return missing_; }

 private:
  class Input;

  const Table& table_;
  const Encoding& encoding_;
  Use use_;
  MissingWords missing_;
  ColumnMap positions_;
  /// Of each input, and then of the target.
  std::vector<std::optional<DecimalMark>> marks_;
};

/// The inputs for every row of a table, which needs no target.
HostMatrix encode_for_prediction(const Table& table, const Encoding& encoding,
                                 const TableFlags& flags);

}  // namespace tenure::detail::table
