#include "optimizer.hpp"

#include <cstring>
#include <type_traits>

#include "optimizers/all.hpp"

namespace tenure::detail {

Description describe(const Optimizer& optimizer) {
  return with_optimizer_definition(optimizer, [](auto definition, const auto& own) {
    Description description = definition.describe(own);
    require_learning_rate(description.name.c_str(), own.learning_rate);
    require_not_negative(description.name.c_str(), "the weight decay", own.weight_decay);
    description.settings.insert(description.settings.end(), {own.learning_rate, own.weight_decay});
    return description;
  });
}

double learning_rate_of(const Optimizer& optimizer) {
  return std::visit([](const auto& own) { return own.learning_rate; }, optimizer);
}

StepHyperparameters hyperparameters_of(const Optimizer& optimizer) {
  return with_optimizer_definition(
      optimizer, [](auto definition, const auto& own) { return definition.hyperparameters(own); });
}

StateNames state_names(const Optimizer& optimizer) {
  return with_optimizer_definition(
      optimizer, [](auto definition, const auto& own) { return definition.state_names(own); });
}

std::optional<PackedRule> packed_rule(const Optimizer& optimizer) {
  return with_optimizer_definition(
      optimizer,
      [&]<class Definition>(Definition /*definition*/,
                            const auto& own) -> std::optional<PackedRule> {
        if constexpr (std::is_void_v<typename Definition::Rule>) {
          return std::nullopt;
        } else {
          const typename Definition::Rule rule = Definition::rule(own);
          PackedRule packed{static_cast<int>(optimizer.index())};
          static_assert(sizeof(rule) <= sizeof(packed.numbers));
          std::memcpy(packed.numbers, &rule, sizeof(rule));
          return packed;
        }
      });
}

void add_update(const Optimizer& optimizer, const UpdateOperands& operands) {
  with_optimizer_definition(
      optimizer, [&](auto definition, const auto& own) { definition.add_update(own, operands); });
}

}  // namespace tenure::detail
