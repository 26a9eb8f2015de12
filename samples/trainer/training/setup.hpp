#pragma once

#include <optional>

#include "commands/commands.hpp"
#include "ranks.hpp"
#include "sources.hpp"

namespace trainer {

/// Prepares a run's model, data and session, from flags or from a checkpoint.
class RunSetup {
 public:
  /// Checks the flags, and loads --init or --resume. It keeps a reference to the flags.
  explicit RunSetup(const TrainFlags& flags);

  [[nodiscard]] std::vector<std::filesystem::path> data_files() const;
  /// Reads the data, and sets what depends on them: a new model, the loss and the number of epochs.
  [[nodiscard]] TrainingData load_data();
  [[nodiscard]] std::int64_t outputs() const { return model_.value().outputs(); }
  [[nodiscard]] tenure::Session make_session(tenure::Device device, const Ranks& ranks) const;

  Recipe recipe;
  StoredSettings stored;

 private:
  void load_checkpoint_and_recipe();
  [[nodiscard]] SplitOptions split_options() const;
  [[nodiscard]] std::optional<DataFlags> validation_flags() const;
  [[nodiscard]] TrainingData read_data();
  void settle_task(TrainingData& data) const;
  void weigh_classes(TrainingData& data) const;
  void resolve_batch_size();
  void choose_table_epochs(const TrainingData& data);

  const TrainFlags& flags_;
  std::optional<tenure::Checkpoint> checkpoint_;
  /// To train on a table, the model's outer scalings are moved into `encoding_`.
  std::optional<tenure::Model> model_;
  std::optional<Encoding> encoding_;
  bool reads_table_ = false;
};

}  // namespace trainer
