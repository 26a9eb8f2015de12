#include "optimizer_rules.hpp"

#include <array>
#include <concepts>
#include <limits>

#include "learning_rate.hpp"

namespace tenure::detail {
namespace {

using Limits = std::numeric_limits<float>;
using Names = std::vector<std::string_view>;

template <class Kind>
concept AnyAdam = std::same_as<Kind, Adam> || std::same_as<Kind, AdamW>;

float single(double setting) { return static_cast<float>(setting); }

void require_fraction(const char* optimizer, const char* name, double value) {
  if (!(value >= 0 && value < 1)) fail(optimizer, name, " must be in [0, 1), not ", value);
}

Names names_of(const Sgd& sgd) { return sgd.momentum == 0 ? Names{} : Names{"momentum_buffer"}; }
Names names_of(const Adagrad& /*adagrad*/) { return {"sum"}; }
Names names_of(const RmsProp& rms) {
  return rms.momentum == 0 ? Names{"square_avg"} : Names{"square_avg", "momentum_buffer"};
}
Names names_of(const AnyAdam auto& /*adam*/) { return {"exp_avg", "exp_avg_sq"}; }

Rule describe(const Sgd& sgd) {
  return {.kind = sgd.momentum == 0 ? RuleKind::plain : RuleKind::momentum,
          .nesterov = sgd.nesterov,
          .momentum = single(sgd.momentum)};
}
Rule describe(const Adagrad& adagrad) {
  return {.kind = RuleKind::root_mean_square, .epsilon = single(adagrad.epsilon)};
}
Rule describe(const RmsProp& rms) {
  return {.kind = rms.momentum == 0 ? RuleKind::root_mean_square : RuleKind::rms_with_momentum,
          .momentum = single(rms.momentum),
          .square_keep = single(rms.alpha),
          .square_gain = single(1 - rms.alpha),
          .epsilon = single(rms.epsilon)};
}
Rule describe(const AnyAdam auto& adam) {
  return {.kind = RuleKind::adam,
          .mean_gain = single(1 - adam.beta1),
          .square_keep = single(adam.beta2),
          .square_gain = single(1 - adam.beta2),
          .epsilon = single(adam.epsilon)};
}

}  // namespace

void validate(const Optimizer& optimizer) {
  constexpr std::array kNames{"Sgd", "Adagrad", "RmsProp", "Adam", "AdamW"};
  static_assert(kNames.size() == std::variant_size_v<Optimizer>);
  const auto check = [name = kNames.at(optimizer.index())](const auto& own) {
    require_learning_rate(name, own.learning_rate);
    require_amount(name, "the weight decay", own.weight_decay);
    if constexpr (requires { own.momentum; }) require_fraction(name, "the momentum", own.momentum);
    if constexpr (requires { own.alpha; }) require_fraction(name, "alpha", own.alpha);
    if constexpr (requires { own.beta1; }) {
      for (const double beta : {own.beta1, own.beta2}) require_fraction(name, "a beta", beta);
    }
    if constexpr (requires { own.nesterov; }) {
      if (own.nesterov && own.momentum == 0) fail(name, "Nesterov's method needs a momentum");
    } else if (!(own.epsilon >= Limits::min() && own.epsilon <= Limits::max())) {
      fail(name, "epsilon must be a positive float32, not ", own.epsilon);
    }
  };
  std::visit(check, optimizer);
}

double learning_rate_of(const Optimizer& optimizer) {
  return std::visit([](const auto& own) { return own.learning_rate; }, optimizer);
}

StepHyperparameters hyperparameters_of(const Optimizer& optimizer) {
  if (const auto* adam = std::get_if<Adam>(&optimizer)) return {adam->beta1, adam->beta2};
  if (const auto* adam = std::get_if<AdamW>(&optimizer)) {
    return {adam->beta1, adam->beta2, adam->weight_decay};
  }
  return {};
}

Names moment_names(const Optimizer& optimizer) {
  return std::visit([](const auto& own) { return names_of(own); }, optimizer);
}

Rule rule_of(const Optimizer& optimizer) {
  const auto with_decay = []<class Kind>(const Kind& own) {
    Rule rule = describe(own);
    rule.coupled_decay = std::same_as<Kind, AdamW> ? 0 : single(own.weight_decay);
    return rule;
  };
  return std::visit(with_decay, optimizer);
}

}  // namespace tenure::detail
