// Running a model on rows in host memory, and computing its metrics.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "examples.hpp"

namespace trainer {

/// Runs the model in fp32, a chunk of rows at a time, so that they need not all fit the device.
std::vector<float> outputs_of(const tenure::Model& model, const InputRows& inputs,
                              tenure::Device device);

/// The name of each class: its label in the table, or else its number.
std::vector<std::string> class_names(const tenure::Model& model,
                                     const std::optional<Encoding>& encoding);

/// A score is absent if it would divide by zero.
struct ClassScores {
  std::int64_t rows = 0;
  std::optional<double> precision;
  std::optional<double> recall;
  std::optional<double> auc;
};

struct Scores {
  /// The loss is in the user's units.
  tenure::Evaluation evaluation;
  /// For a classifier: how many rows have each true class and predicted class.
  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> confusion;
  /// The rows of a class that the model lacks. They are wrong, and have no part in the loss.
  std::int64_t unknown_class_rows = 0;
  /// The accuracy of always answering the commonest class of these rows.
  std::int64_t commonest_class = 0;
  std::optional<double> baseline_accuracy;
  /// For up to 1,000 classes: the scores of each, and the mean of their AUCs.
  std::vector<ClassScores> per_class;
  std::optional<double> auc;
  /// For a regression: RMSE, and the mean R² of the outputs, which is absent if a target is
  /// constant.
  std::optional<double> rmse;
  std::optional<double> r_squared;
  /// The RMSE of always answering the mean of these rows.
  std::optional<double> baseline_rmse;
};

/// Evaluates in new fp32 sessions, so that train and eval give the same figures for one model.
/// The scores `per_class` rank every row for every class, so they are left out unless asked for.
Scores score(const tenure::Model& model, const Examples& examples, LossKind loss,
             tenure::Device device, bool per_class);

}  // namespace trainer
