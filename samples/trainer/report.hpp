// The results of train and eval, on stdout.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include <tenure/nn.hpp>

#include "task.hpp"

namespace trainer {

struct TrainingReport {
  std::filesystem::path model;
  std::int64_t epochs;
  tenure::Progress progress;
  double seconds;
};

struct Report {
  tenure::Device device;
  LossKind loss;
  /// What was evaluated: "test", "validation", "training" or "given".
  std::string data;
  std::int64_t rows;
  tenure::Evaluation evaluation;
  std::optional<TrainingReport> training;
};

void print(const Report& report, bool as_json);

/// Such as "loss 0.3312, accuracy 88.41%".
std::string summary(const tenure::Evaluation& evaluation);

}  // namespace trainer
