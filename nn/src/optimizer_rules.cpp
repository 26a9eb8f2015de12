#include "optimizer_rules.hpp"

#include <concepts>
#include <limits>

#include "learning_rate.hpp"

namespace tenure::detail {
namespace {

using Limits = std::numeric_limits<float>;
using Moments = std::array<float*, kMaxMoments>;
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

SgdRule rule_of(const Sgd& sgd, const Moments& moments) {
  return {moments[0], single(sgd.momentum), sgd.nesterov};
}
RootMeanSquareRule rule_of(const Adagrad& adagrad, const Moments& moments) {
  return {moments[0], 1, 1, single(adagrad.epsilon), {}};
}
RootMeanSquareRule rule_of(const RmsProp& rms, const Moments& moments) {
  return {moments[0],
          single(rms.alpha),
          single(1 - rms.alpha),
          single(rms.epsilon),
          {moments[1], single(rms.momentum), false}};
}
AdamRule rule_of(const AnyAdam auto& adam, const Moments& moments) {
  return {moments[0], moments[1], single(1 - adam.beta1), single(1 - adam.beta2),
          single(adam.epsilon)};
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

Pace pace_of(const Optimizer& optimizer) {
  if (const auto* adam = std::get_if<Adam>(&optimizer)) return {adam->beta1, adam->beta2};
  if (const auto* adam = std::get_if<AdamW>(&optimizer)) {
    return {adam->beta1, adam->beta2, adam->weight_decay};
  }
  return {};
}

Names moment_names(const Optimizer& optimizer) {
  return std::visit([](const auto& own) { return names_of(own); }, optimizer);
}

void add_rule(Program& program, const Optimizer& optimizer, UpdateOperands operands,
              const Moments& moments) {
  const auto add = [&]<class Kind>(const Kind& own) {
    operands.coupled_decay = std::same_as<Kind, AdamW> ? 0 : single(own.weight_decay);
    const auto rule = rule_of(own, moments);
    program.add_kernel(UpdateKernel<std::remove_const_t<decltype(rule)>>{operands, rule});
  };
  std::visit(add, optimizer);
}

}  // namespace tenure::detail
