// Reads --data into numbers, whichever kind of file it is.
#pragma once

#include <optional>

#include "examples.hpp"
#include "tables.hpp"

namespace trainer {

/// Whether --data is CSV or TSV. For a pipe, which cannot be read twice, `is_expected` or a table
/// flag decides. Throws `UsageError` for flags that belong to the other kind of data.
bool is_table(const DataFlags& flags, bool is_expected);

struct TrainingData {
  Examples training;
  std::optional<Examples> validation;
  std::optional<Examples> test;
  /// Present if the data are a table.
  std::optional<Encoding> encoding;
};

/// Whether an array's integer targets are classes, where no flag says. With mse, they may be
/// quantities. `model` is null for a new one.
bool are_classes(const Examples& examples, std::optional<LossKind> loss,
                 const tenure::Model* model);

/// The files that --data and --labels name.
std::vector<std::filesystem::path> files_of(const DataFlags& flags, bool is_a_table);

/// Reads IDX or .npy files. It holds out no validation rows.
TrainingData read_training_arrays(const DataFlags& flags);
/// Reads a table for a new model, and learns its encoding.
TrainingData read_training_table(const DataFlags& flags, const SplitOptions& options,
                                 std::optional<LossKind> loss);
/// Reads a table for an existing model. `encoding` is the model's own, if it has one, after
/// `take_scalings`.
TrainingData read_training_table(const DataFlags& flags, const SplitOptions& options,
                                 const tenure::Model& model, std::optional<Encoding> encoding);

/// Reads --validation-data, which must be a table if there is an encoding, and otherwise arrays.
Examples read_validation(const DataFlags& flags, const std::optional<Encoding>& encoding);

/// Throws if the model's target is logarithmic, which the targets in an array are not.
void require_plain_target(const std::optional<Encoding>& encoding);

/// A saved model, and what eval and predict need to apply it to --data.
struct Inference {
  Inference(const std::filesystem::path& model_file, DataFlags flags);

  /// Given a folder, these read its test set if it has one.
  [[nodiscard]] Examples read_examples();
  /// Returns the table too, if the inputs come from one.
  [[nodiscard]] std::pair<InputRows, std::optional<Table>> read_inputs();

  DataFlags source;
  /// When reading a table, the model's outer scalings have been moved into `encoding`.
  tenure::Model model;
  std::optional<Encoding> encoding;
  bool reads_table;
  /// Which set was read: "test" or "given".
  const char* set = "given";
};

}  // namespace trainer
