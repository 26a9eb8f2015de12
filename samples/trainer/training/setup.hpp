#pragma once

#include <optional>

#include "commands/commands.hpp"
#include "ranks.hpp"
#include "sources.hpp"

namespace trainer {

/// Where a run starts, from flags or a checkpoint.
class RunSetup {
 public:
  /// Tells wrong usage, and loads --init or --resume. It keeps a reference to the flags.
  explicit RunSetup(const TrainFlags& flags);

  [[nodiscard]] bool reads_table() const { return reads_table_; }
  /// Reads the data, and fills in what depends on them.
  [[nodiscard]] TrainingData load_data();
  [[nodiscard]] std::int64_t outputs() const { return model_.value().outputs(); }
  [[nodiscard]] tenure::Session make_session(tenure::Device device, const Ranks& ranks) const;

  Recipe recipe;
  StoredSettings stored;

 private:
  void load_checkpoint_and_recipe();
  [[nodiscard]] TrainingData read_data();
  void resolve_batch_size();
  void choose_table_epochs(const TrainingData& data);

  const TrainFlags& flags_;
  std::optional<tenure::Checkpoint> checkpoint_;
  /// Without its scalings, if it is to train on a table.
  std::optional<tenure::Model> model_;
  std::optional<Encoding> encoding_;
  bool reads_table_ = false;
};

}  // namespace trainer
