// Every kind of objective.
#pragma once

#include <type_traits>
#include <variant>

#include "bce_with_logits.hpp"
#include "cross_entropy.hpp"
#include "custom_objective.hpp"
#include "huber.hpp"
#include "l1.hpp"
#include "mse.hpp"
#include "relative_l2.hpp"
#include "runtime/visit_enum.hpp"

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

template <class Variant>
inline constexpr int kLastKind = static_cast<int>(std::variant_size_v<Variant>) - 1;

/// Calls `action(Formula{})`, if the objective has one.
template <class Action>
TENURE_INLINE void visit_loss_formula(const FusedLoss& loss, const Action& action) {
  visit_enum<kLastKind<Objective>>(loss.kind, [&]<int kKind>(Constant<kKind> /*kind*/) {
    using Function =
        typename ObjectiveDefinition<std::variant_alternative_t<kKind, Objective>>::Formula;
    if constexpr (!std::is_void_v<Function>) action(Function{});
  });
}

}  // namespace tenure::detail
