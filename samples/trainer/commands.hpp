// The trainer's commands. Each throws on failure, having left any existing output as it was.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <tenure/io.hpp>

#include "task.hpp"

namespace trainer {

/// Flags that make no sense together. The exit code is 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct DataFlags {
  std::filesystem::path data;
  std::optional<std::filesystem::path> labels;
};

enum class OptimizerKind : std::uint8_t { adam, sgd };

struct TrainFlags {
  DataFlags source;
  std::filesystem::path out;
  std::vector<std::int64_t> hidden{256, 128};
  tenure::Activation activation = tenure::Activation::relu;
  std::optional<std::filesystem::path> init;
  bool force_backpropagation = false;
  bool freeze_biases = false;
  bool no_shuffle = false;
  std::uint64_t seed = 0;
  std::optional<LossKind> loss;
  float label_smoothing = 0;
  OptimizerKind optimizer = OptimizerKind::adam;
  double learning_rate = 1e-3;
  std::int64_t epochs = 10;
  std::int64_t batch_size = 128;
  double validation = 0;
  tenure::Precision precision = tenure::Precision::fp32;
  bool json = false;
};

struct EvalFlags {
  std::filesystem::path model;
  DataFlags source;
  std::optional<LossKind> loss;
  bool json = false;
};

struct PredictFlags {
  std::filesystem::path model;
  std::filesystem::path data;
  bool raw = false;
};

struct InspectFlags {
  std::filesystem::path model;
  bool json = false;
};

void train(const TrainFlags& flags, tenure::Device device);
void eval(const EvalFlags& flags, tenure::Device device);
void predict(const PredictFlags& flags, tenure::Device device);
void inspect(const InspectFlags& flags);

}  // namespace trainer
