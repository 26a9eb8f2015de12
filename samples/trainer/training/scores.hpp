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
std::vector<float> outputs_of(const tenure::Model& model, const tenure::HostMatrix& inputs,
                              tenure::Device device);

struct Scores {
  /// The loss is in the user's units.
  tenure::Evaluation evaluation;
  /// For a classifier: how many rows have each true class and predicted class.
  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> confusion;
  /// For a regression: RMSE, and the mean R² of the outputs, which is absent if a target is
  /// constant.
  std::optional<double> rmse;
  std::optional<double> r_squared;
};

/// Evaluates in new fp32 sessions, so that train and eval give the same figures for one model.
Scores score(const tenure::Model& model, const Examples& examples, LossKind loss,
             tenure::Device device);

}  // namespace trainer
