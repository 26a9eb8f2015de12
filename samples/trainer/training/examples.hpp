// The user's data on the host: checking it against a model, and bringing it to a device.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include <tenure/io.hpp>

#include "commands/commands.hpp"

namespace trainer {

/// Throws, naming the file, unless its rows are as wide as the model's inputs, and make whole
/// batches if it has a `View`.
void require_inputs_fit(const tenure::HostMatrix& inputs, const std::filesystem::path& file,
                        const tenure::Model& model);

class Examples {
 public:
  explicit Examples(const tenure::DataFiles& files);
  /// `target_unit` is what a target of 1 is in the user's units.
  Examples(tenure::DataFiles files, tenure::HostMatrix inputs, tenure::Targets targets,
           double target_unit = 1);

  [[nodiscard]] const tenure::HostMatrix& inputs() const { return inputs_; }
  [[nodiscard]] const tenure::Targets& targets() const { return targets_; }
  /// Of a loss. Only a squared error has units.
  [[nodiscard]] double in_target_units(double loss) const {
    return loss * target_unit_ * target_unit_;
  }

  [[nodiscard]] std::int64_t rows() const { return inputs_.rows; }
  [[nodiscard]] std::int64_t features() const { return inputs_.columns; }
  [[nodiscard]] bool has_labels() const { return std::holds_alternative<tenure::Labels>(targets_); }
  /// The outputs that a new model needs.
  [[nodiscard]] std::int64_t outputs() const;
  [[nodiscard]] LossKind default_loss(const tenure::Model& model) const;

  /// Throws, naming the file and the row, unless the model and the loss can take these examples.
  void require_fit(const tenure::Model& model, LossKind loss) const;

  /// Tells these examples from others.
  [[nodiscard]] std::string checksum() const;

  /// Moves a random share of the rows out. Both parts keep their order.
  Examples hold_out(double share, std::uint64_t seed);

  /// It streams if that is asked for, or if the rows would crowd a GPU. These examples must
  /// outlive the session.
  [[nodiscard]] tenure::Dataset dataset_for(const tenure::Session& session,
                                            bool streams = false) const;

 private:
  [[nodiscard]] Examples select(std::span<const std::int64_t> rows) const;
  [[nodiscard]] std::int64_t target_rows() const;
  void require_rows_fit(const tenure::Model& model) const;

  tenure::DataFiles files_;
  tenure::HostMatrix inputs_;
  tenure::Targets targets_;
  double target_unit_ = 1;
};

}  // namespace trainer
