// Every kind of objective.
#pragma once

#include <variant>

#include "bce_with_logits.hpp"
#include "cross_entropy.hpp"
#include "custom_objective.hpp"
#include "huber.hpp"
#include "l1.hpp"
#include "mse.hpp"
#include "relative_l2.hpp"

namespace tenure::detail {

/// Returns `action(definition, own)`, where `own` is the objective as its own type.
template <class Action>
decltype(auto) with_objective_definition(const Objective& objective, const Action& action) {
  return std::visit(
      [&]<class Kind>(const Kind& own) {
        static_assert(DefinedObjective<Kind>);
        return action(ObjectiveDefinition<Kind>{}, own);
      },
      objective);
}

}  // namespace tenure::detail
