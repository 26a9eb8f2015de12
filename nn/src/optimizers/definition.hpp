// What each optimizer must define. An optimizer's file specialises `OptimizerDefinition`, and
// all.hpp includes it. adagrad.hpp is a short example.
#pragma once

#include <concepts>
#include <string>
#include <vector>

#include "optimizer.hpp"

namespace tenure::detail {

using StateNames = std::vector<std::string>;

template <class Kind>
struct OptimizerDefinition;

template <class Kind, class Definition = OptimizerDefinition<Kind>>
concept DefinedOptimizer = requires(const Kind& optimizer, const UpdateOperands& operands) {
  { optimizer.learning_rate } -> std::convertible_to<double>;
  { optimizer.weight_decay } -> std::convertible_to<double>;
  // The rule that the fused kernels inline, or void. update_kernels.hpp says what a rule is.
  typename Definition::Rule;
  // Its other settings, which ranks compare. This throws unless they are sound.
  { Definition::describe(optimizer) } -> std::same_as<Description>;
  { Definition::state_names(optimizer) } -> std::same_as<StateNames>;
  { Definition::hyperparameters(optimizer) } -> std::same_as<StepHyperparameters>;
  { Definition::add_update(optimizer, operands) } -> std::same_as<void>;
};

/// A base for the definition of an optimizer that treats each weight by itself, with the weight
/// decay added to the gradient. The definition adds `describe`, `state_names` and
/// `rule(optimizer)`.
template <class Kind, class OwnRule>
struct ElementwiseOptimizer {
  using Rule = OwnRule;

  static StepHyperparameters hyperparameters(const Kind& optimizer) {
    return {.coupled_decay = static_cast<float>(optimizer.weight_decay)};
  }
  static void add_update(const Kind& optimizer, const UpdateOperands& operands) {
    operands.program.add_kernel(UpdateKernel<Rule>{
        operands.state, OptimizerDefinition<Kind>::rule(optimizer), operands.slice,
        operands.segment.size - operands.table_size, operands.table_size, operands.sums});
  }
};

}  // namespace tenure::detail
