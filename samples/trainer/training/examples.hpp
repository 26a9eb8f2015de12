// Examples in host memory: checking them against a model, and making a data set of them for a
// device.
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
  /// `target_unit` is the size, in the user's units, of a standardised target of 1.
  Examples(tenure::DataFiles files, tenure::HostMatrix inputs, tenure::Targets targets,
           double target_unit = 1);

  [[nodiscard]] const tenure::HostMatrix& inputs() const { return inputs_; }
  [[nodiscard]] const tenure::Targets& targets() const { return targets_; }
  /// Converts a loss on standardised targets to the user's units. Only a squared error has units.
  [[nodiscard]] double in_target_units(double loss) const {
    return loss * target_unit_ * target_unit_;
  }

  [[nodiscard]] std::int64_t rows() const { return inputs_.rows; }
  [[nodiscard]] std::int64_t features() const { return inputs_.columns; }
  [[nodiscard]] bool has_labels() const { return std::holds_alternative<tenure::Labels>(targets_); }
  /// The number of outputs that a new model needs.
  [[nodiscard]] std::int64_t outputs() const;
  [[nodiscard]] LossKind default_loss(const tenure::Model& model) const;

  /// Throws, naming the file and the row, unless the model and the loss can take these examples.
  void require_fit(const tenure::Model& model, LossKind loss) const;

  /// A CRC-32 of the inputs and targets, by which a resumed run recognises its data.
  [[nodiscard]] std::string checksum() const;

  /// Removes a random share of the rows, and returns them. Both parts keep their order.
  Examples hold_out(double share, std::uint64_t seed);

  /// Makes a data set, which streams from the host if `streams` is set or the rows would take over
  /// half of a GPU's free memory. These examples must outlive the session.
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
