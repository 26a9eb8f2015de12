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
void require_inputs_fit(const InputRows& inputs, const std::filesystem::path& file,
                        const tenure::Model& model);

enum class Weighting : std::uint8_t { even, by_class };

class Examples {
 public:
  /// Integer targets need `settle_task` next.
  explicit Examples(const tenure::DataFiles& files);
  /// Rows of a table. A label of -1 stands for a class that the model lacks.
  Examples(const std::filesystem::path& table, InputRows inputs, tenure::Targets targets,
           const Encoding& encoding);

  [[nodiscard]] const InputRows& inputs() const { return inputs_; }
  [[nodiscard]] const tenure::Targets& targets() const { return targets_; }
  /// Converts a loss on standardised targets to the user's units. Only a squared error has units.
  [[nodiscard]] double in_target_units(double loss) const {
    return loss * target_scaling_.factor * target_scaling_.factor;
  }
  [[nodiscard]] bool has_log_target() const { return target_.log_shift.has_value(); }
  /// Converts a standardised target or output to the user's units.
  [[nodiscard]] double restored(double value) const {
    return target_.restored(target_scaling_(value));
  }

  [[nodiscard]] std::int64_t rows() const { return inputs_.rows(); }
  [[nodiscard]] std::int64_t features() const { return inputs_.features(); }
  [[nodiscard]] bool has_labels() const { return std::holds_alternative<tenure::Labels>(targets_); }
  /// The number of outputs that a new model needs.
  [[nodiscard]] std::int64_t outputs() const;
  [[nodiscard]] LossKind default_loss(const tenure::Model& model) const;

  /// Makes quantities of integer targets unless they `are_classes`, whose range it checks.
  void settle_task(bool are_classes);
  /// Gives each row its class's weight, for `Weighting::by_class`.
  void weigh_classes(std::span<const float> weights);

  /// Throws, naming the file and the row, unless the model and the loss can take these examples.
  void require_fit(const tenure::Model& model, LossKind loss) const;

  /// A CRC-32 of the inputs and targets, by which a resumed run recognises its data.
  [[nodiscard]] std::string checksum() const;

  /// Removes a random share of the rows, and returns them. Both parts keep their order.
  Examples hold_out(const SplitOptions& options);

  /// Makes a data set, which streams from the host if `streams` is set or the rows would take over
  /// half of a GPU's free memory. These examples must outlive the session.
  [[nodiscard]] tenure::Dataset dataset_for(const tenure::Session& session, Weighting weighting,
                                            bool streams = false) const;

 private:
  Examples(const Examples& all, const RowSet& rows);
  [[nodiscard]] std::int64_t target_rows() const;
  void require_rows_fit(const tenure::Model& model) const;

  tenure::DataFiles files_;
  InputRows inputs_;
  tenure::Targets targets_;
  Column target_;
  Affine target_scaling_;
  /// Each of these has a weight for every row, or is empty if all are 1. A row of a class that the
  /// model lacks has 0.
  std::vector<float> known_;
  std::vector<float> class_weights_;
};

}  // namespace trainer
