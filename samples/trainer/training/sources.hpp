// From --data and its flags to numbers, whichever kind of file it is.
#pragma once

#include <optional>

#include "examples.hpp"
#include "tables.hpp"

namespace trainer {

/// Whether --data is CSV or TSV. `is_expected` decides for a pipe, which cannot be looked into.
/// Throws `UsageError` for flags that go with the other kind.
bool is_table(const DataFlags& flags, bool is_expected);

struct TrainingData {
  Examples training;
  std::optional<Examples> validation;
  std::optional<Examples> test;
  /// For a table.
  std::optional<Encoding> encoding;
};

/// The files that --data and --labels name.
std::vector<std::filesystem::path> files_of(const DataFlags& flags, bool is_a_table);

/// Holds out no validation rows.
TrainingData read_training_arrays(const DataFlags& flags);
/// For a new model.
TrainingData read_training_table(const DataFlags& flags, const Recipe& recipe);
/// For one that exists. `encoding` is its own, with the scalings taken off it, if it has one.
TrainingData read_training_table(const DataFlags& flags, const Recipe& recipe,
                                 const tenure::Model& model, std::optional<Encoding> encoding);

/// A saved model, and what eval and predict need to apply it to --data.
struct Inference {
  Inference(const std::filesystem::path& model_file, DataFlags flags);

  /// Of a folder, these read the test set if there is one.
  [[nodiscard]] Examples read_examples();
  [[nodiscard]] tenure::HostMatrix read_inputs();

  DataFlags source;
  /// For a table, without its scalings.
  tenure::Model model;
  std::optional<Encoding> encoding;
  bool reads_table;
  /// What was read: "test" or "given".
  const char* set = "given";
};

}  // namespace trainer
