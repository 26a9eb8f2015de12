// Every kind of optimizer.
#pragma once

#include <variant>

#include "adagrad.hpp"
#include "adam.hpp"
#include "custom_optimizer.hpp"
#include "rms_prop.hpp"
#include "sgd.hpp"

namespace tenure::detail {

/// Returns `action(definition, own)`, where `own` is the optimizer as its own type.
template <class Action>
decltype(auto) with_optimizer_definition(const Optimizer& optimizer, const Action& action) {
  return std::visit(
      [&]<class Kind>(const Kind& own) {
        static_assert(DefinedOptimizer<Kind>);
        return action(OptimizerDefinition<Kind>{}, own);
      },
      optimizer);
}

}  // namespace tenure::detail
