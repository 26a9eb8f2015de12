// The user's data on the host: finding it, checking it against a model, and uploading it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include <tenure/io.hpp>

#include "commands.hpp"

namespace trainer {

/// A file with its labels is a training set alone.
tenure::MnistFolder locate(const DataFlags& flags);
/// The set that eval and predict use: the test set, if there is one.
tenure::DataFiles set_to_apply(const tenure::MnistFolder& sets);

/// Throws, naming the file, unless its rows are as wide as the model's inputs, and make whole
/// batches if it has a `View`.
void require_inputs_fit(const tenure::HostMatrix& inputs, const std::filesystem::path& file,
                        const tenure::Model& model);

class Examples {
 public:
  explicit Examples(const tenure::DataFiles& files);

  [[nodiscard]] std::int64_t rows() const { return inputs_.rows; }
  [[nodiscard]] std::int64_t features() const { return inputs_.columns; }
  [[nodiscard]] bool has_labels() const { return std::holds_alternative<tenure::Labels>(targets_); }
  /// The outputs that a new model needs.
  [[nodiscard]] std::int64_t outputs() const;
  [[nodiscard]] LossKind usual_loss(const tenure::Model& model) const;

  /// Throws, naming the file and the row, unless the model and the loss can take these examples.
  void require_fit(const tenure::Model& model, LossKind loss) const;

  /// Tells these examples from others.
  [[nodiscard]] std::string checksum() const;

  /// Moves a random share of the rows out. Both parts keep their order.
  Examples hold_out(double share, std::uint64_t seed);

  [[nodiscard]] tenure::Dataset upload(const tenure::Session& session) const;

 private:
  Examples(tenure::DataFiles files, tenure::HostMatrix inputs, tenure::Targets targets);
  [[nodiscard]] Examples select(std::span<const std::int64_t> rows) const;
  [[nodiscard]] std::int64_t target_rows() const;
  void require_rows_fit(const tenure::Model& model) const;

  tenure::DataFiles files_;
  tenure::HostMatrix inputs_;
  tenure::Targets targets_;
};

tenure::Tensor<float> upload(const tenure::HostMatrix& matrix, const tenure::Session& session);

/// In a new fp32 session, so that train and eval give the same figures for one model.
tenure::Evaluation evaluate(const tenure::Model& model, const Examples& examples, LossKind loss,
                            tenure::Device device);

}  // namespace trainer
