// Running a model on rows from the host, and judging its answers.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "examples.hpp"

namespace trainer {

/// In fp32, a part at a time, so that the rows need not fit the device.
std::vector<float> outputs_of(const tenure::Model& model, const tenure::HostMatrix& inputs,
                              tenure::Device device);

struct Scores {
  /// The loss is in the user's units.
  tenure::Evaluation evaluation;
  /// For a classifier: how many rows have each true class and predicted class.
  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> confusion;
  /// For a regression. R² is the mean over the outputs, and is lacking if a target is constant.
  std::optional<double> rmse;
  std::optional<double> r_squared;
};

/// In new fp32 sessions, so that train and eval give the same figures for one model.
Scores score(const tenure::Model& model, const Examples& examples, LossKind loss,
             tenure::Device device);

}  // namespace trainer
