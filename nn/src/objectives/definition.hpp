// What each objective must define. An objective's file specialises `ObjectiveDefinition`, and
// all.hpp includes it. l1.hpp is a short example.
#pragma once

#include <concepts>
#include <limits>
#include <optional>

#include <tenure/internal/fail.hpp>
#include <tenure/internal/loss_formulas.hpp>

#include "objective.hpp"

namespace tenure::detail {

template <class Kind>
struct ObjectiveDefinition;

template <class Kind, class Definition = ObjectiveDefinition<Kind>>
concept DefinedObjective = requires(const Kind& objective, std::int64_t outputs,
                                    const LossOperands& operands, const Matrix& terms) {
  // The function of an output and its target that the fused kernels inline, or void.
  typename Definition::Formula;
  { Definition::kFormulaName } -> std::convertible_to<FormulaName>;
  // The settings, which ranks compare. This throws unless they are sound.
  { Definition::describe(objective) } -> std::same_as<Description>;
  { Definition::traits(objective, outputs) } -> std::same_as<ObjectiveTraits>;
  // This adds one kernel for the unweighted mean and its gradient, or returns false.
  { Definition::add_mean(objective, operands) } -> std::same_as<bool>;
  // This adds launches that write each term of the loss, and the gradient of their sum.
  { Definition::add_terms(objective, operands, terms) } -> std::same_as<void>;
  // What the fused kernels need to know, or nullopt if they cannot take it.
  { Definition::fused(objective, outputs) } -> std::same_as<std::optional<FusedLoss>>;
};

template <class Formula>
struct LossTermsKernel {
  Matrix outputs;
  Matrix targets;
  float parameter;
  Matrix terms;
  /// Absent in evaluation.
  Matrix gradient;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [this, row](std::int64_t column) {
      const auto term =
          Formula::at(outputs.floats(row)[column], targets.floats(row)[column], parameter);
      terms.floats(row)[column] = term.loss;
      if (gradient) gradient.floats(row)[column] = term.derivative;
    };
  }
  void run(const auto& loop) const { loop(outputs.grid(), *this); }
};

/// A base for the definition of an objective that is the mean of a `Function` over all outputs.
/// The definition adds `kFormulaName`, `describe`, and `parameter(objective)`, the function's third
/// argument.
template <class Kind, class Function>
struct ElementwiseObjective {
  using Formula = Function;

  static ObjectiveTraits traits(const Kind& /*objective*/, std::int64_t outputs) {
    return {.target_width = outputs, .terms_per_row = outputs, .threshold = 0.5F};
  }
  static bool add_mean(const Kind& /*objective*/, const LossOperands& /*operands*/) {
    return false;
  }
  static void add_terms(const Kind& objective, const LossOperands& operands, const Matrix& terms) {
    operands.program.add_kernel(LossTermsKernel<Formula>{
        operands.outputs, operands.targets.rows, ObjectiveDefinition<Kind>::parameter(objective),
        terms, operands.gradient});
  }
  static std::optional<FusedLoss> fused(const Kind& objective, std::int64_t /*outputs*/) {
    return FusedLoss{.parameter = ObjectiveDefinition<Kind>::parameter(objective)};
  }
};

}  // namespace tenure::detail
