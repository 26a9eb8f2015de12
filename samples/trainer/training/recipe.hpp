// The recipe: the flags that decide what a run computes. Checkpoints store them as text.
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
  /// As typed, since only the data give it a meaning. Empty for none.
  std::string class_weights;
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
  /// `loss` must have been set.
  [[nodiscard]] tenure::SessionOptions session_options() const;
};

/// One flag of a recipe.
struct Setting {
  enum class Kind : std::uint8_t {
    /// The flag shapes a new model, and so cannot be combined with --init.
    architecture,
    fixed,
    /// A resumed run may change the flag's value.
    changeable,
  };

  std::string flag;
  Kind kind;
  std::string help;
  /// The value's type, for --help. It is empty for a switch, whose stored text is "true" or
  /// "false".
  std::string type_name;
  /// Sets the recipe's value from text. Throws `UsageError` if the text is invalid.
  std::function<void(Recipe&, const std::string&)> parse;
  /// Returns the recipe's value as text, which is empty if it is not set.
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
