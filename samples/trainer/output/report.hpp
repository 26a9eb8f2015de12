// The results of train and eval, on stdout.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include <tenure/nn.hpp>

#include "tables.hpp"
#include "training/scores.hpp"

namespace trainer {

struct TrainingReport {
  std::filesystem::path model;
  std::int64_t epochs;
  tenure::Progress progress;
  double seconds;
  int ranks;
};

struct Report {
  tenure::Device device;
  LossKind loss;
  /// What was evaluated: "test", "validation", "training" or "given".
  std::string data;
  std::int64_t rows;
  Scores scores;
  std::vector<std::string> classes;
  /// Whether the text has the baseline and each class's scores. JSON always has them.
  bool shows_metrics;
  /// Without this, the confusion matrix is shown.
  std::optional<TrainingReport> training;
};

void print(const Report& report, bool as_json);

/// An evaluation in words, such as "loss 0.3312, accuracy 88.41%".
std::string summary(const tenure::Evaluation& evaluation);

}  // namespace trainer
