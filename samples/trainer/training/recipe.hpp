// The flags that decide what a run computes. Checkpoints keep them, as text.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <tenure/nn.hpp>

#include "task.hpp"

namespace trainer {

enum class OptimizerKind : std::uint8_t { sgd, adagrad, rmsprop, adam, adamw };

struct Recipe {
  std::vector<std::int64_t> hidden{256, 128};
  tenure::Activation activation = tenure::Activation::relu;
  bool batch_norm = false;
  float dropout = 0;
  bool freeze_biases = false;
  std::optional<LossKind> loss;
  float label_smoothing = 0;
  OptimizerKind optimizer = OptimizerKind::adam;
  double learning_rate = 1e-3;
  double momentum = 0;
  bool nesterov = false;
  std::optional<double> weight_decay;
  std::optional<double> clip_norm;
  std::int64_t epochs = 10;
  std::int64_t patience = 0;
  std::int64_t batch_size = 128;
  double validation = 0;
  bool no_shuffle = false;
  std::uint64_t seed = 0;
  tenure::Precision precision = tenure::Precision::fp32;

  /// Throws `UsageError` if the optimizer lacks a setting that is asked for.
  [[nodiscard]] tenure::Optimizer make_optimizer() const;
  /// Needs the loss to be settled.
  [[nodiscard]] tenure::SessionOptions session_options() const;
};

/// One flag of a recipe.
struct Setting {
  enum class Kind : std::uint8_t {
    /// Shapes a new model, and so does not go with --init.
    architecture,
    fixed,
    /// A resumed run may give it another value.
    changeable,
  };

  std::string flag;
  Kind kind;
  std::string help;
  /// Empty for a flag that takes no value. Its text is "true" or "false".
  std::string type_name;
  /// Throws `UsageError`.
  std::function<void(Recipe&, const std::string&)> parse;
  /// Empty if it is not set.
  std::function<std::string(const Recipe&)> show;
};

const std::vector<Setting>& settings();

using StoredSettings = decltype(tenure::Checkpoint::settings);

StoredSettings to_stored(const Recipe& recipe, bool with_architecture);
/// Throws `UsageError` for a value that is not valid.
Recipe from_stored(const StoredSettings& stored);

/// Takes the values of the `given` flags from `asked`. Throws `UsageError` if that would change one
/// that a resumed run must keep.
StoredSettings amended(StoredSettings stored, const Recipe& asked,
                       const std::set<std::string>& given);

}  // namespace trainer
