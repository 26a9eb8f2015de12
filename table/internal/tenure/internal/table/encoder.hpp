#pragma once

#include <memory>

#include <tenure/internal/table/columns.hpp>
#include <tenure/internal/table/input_rows.hpp>
#include <tenure/internal/table/split.hpp>

namespace tenure::detail::table {

class ColumnEncoder;

/// Turns rows of a table into numbers. Throws `FileError` at a cell that it cannot encode.
class TENURE_INTERNAL_API Encoder {
 public:
  enum class Use : std::uint8_t {
    /// For the table that the encoding was just learnt from, whose decimal marks are known. The
    /// other uses infer the marks, and warn of values that training did not have.
    first_training,
    training,
    /// Targets are not clipped, and an unknown class is -1.
    evaluation,
    prediction,
  };

  /// Keeps a reference to the table.
  Encoder(const Table& table, const Encoding& encoding, const TableFlags& flags, Use use);
  ~Encoder();

  /// The rows that have a target, and the target's column in this table. Not for a prediction.
  [[nodiscard]] RowSet labelled_rows() const;
  [[nodiscard]] const Column& target() const;

  /// The inputs of the selected rows, standardised if the encoding has scalings. If `may_pack`,
  /// categories stay indices where that saves much memory.
  [[nodiscard]] InputRows inputs(const RowSet& rows, bool may_pack = true);
  /// The targets of the selected rows, each of which must have one.
  [[nodiscard]] Targets targets(const RowSet& rows);
  /// Sends the warnings about all that was encoded. Throws if a column had no known cell.
  void finish() const;

 private:
  const Table& table_;
  Use use_;
  bool allows_unknown_;
  MissingWords missing_;
  std::vector<std::unique_ptr<ColumnEncoder>> inputs_;
  std::unique_ptr<ColumnEncoder> target_;
};

/// The inputs for every row of a table, which needs no target.
TENURE_INTERNAL_API InputRows encode_for_prediction(const Table& table, const Encoding& encoding,
                                                    const TableFlags& flags, bool may_pack);

}  // namespace tenure::detail::table
