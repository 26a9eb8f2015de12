// What a model was trained for. It is kept in the model's metadata, for eval and predict.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <tenure/nn.hpp>

#include "usage.hpp"

namespace trainer {

enum class LossKind : std::uint8_t { cross_entropy, mse, bce };

const Choice<LossKind>& loss_choice();
std::string name_of(LossKind loss);
tenure::Objective objective_of(LossKind loss, float label_smoothing = 0);

struct Task {
  LossKind loss;
  /// Whether a row of outputs names one class.
  bool classifies;

  /// Nothing for a model that this program did not train.
  static std::optional<Task> of(const tenure::Model& model);
  void store_in(tenure::Model& model) const;
};

}  // namespace trainer
