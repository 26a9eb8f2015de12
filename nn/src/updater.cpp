#include "updater.hpp"

#include <limits>

#include "memory/src/fail.hpp"

namespace tenure::detail {
namespace {

void validate(const Adam& adam) {
  for (const double beta : {adam.beta1, adam.beta2}) {
    if (!(beta >= 0 && beta < 1)) fail("Adam", "a beta must be in [0, 1), not ", beta);
  }
  using Limits = std::numeric_limits<float>;
  if (!(adam.epsilon >= Limits::min() && adam.epsilon <= Limits::max())) {
    fail("Adam", "epsilon must be a positive float32, not ", adam.epsilon);
  }
}

}  // namespace

Updater::Updater(const Optimizer& optimizer, const DeviceWeights& weights, const MemoryPool& pool,
                 const Stream& stream)
    : optimizer_(optimizer),
      state_(PoolPtr<StepState>::from_value(pool, {}, stream)),
      learning_rate_(pool, 1, stream) {
  set_learning_rate(std::visit([](const auto& rule) { return rule.learning_rate; }, optimizer),
                    stream);
  if (const auto* adam = std::get_if<Adam>(&optimizer)) {
    validate(*adam);
    moments_ = {pool, 2 * static_cast<std::size_t>(weights.gradients().size()), stream};
    moments_.fill_async(0, stream);
  }
}

void Updater::set_learning_rate(double rate, const Stream& stream) {
  if (!(rate >= 0 && rate <= std::numeric_limits<float>::max())) {
    fail("Session", "the learning rate must be finite and not negative, but is ", rate);
  }
  learning_rate_.fill_async(rate, stream);
}

void Updater::decide(const float* loss, std::int64_t rows, const Stream& stream) {
  const auto* adam = std::get_if<Adam>(&optimizer_);
  launch(DecideKernel{state_.get(), loss, learning_rate_.get(), rows,
                      adam != nullptr ? adam->beta1 : 0, adam != nullptr ? adam->beta2 : 0},
         stream);
}

void Updater::add_update(Program& program, const DeviceWeights& weights) {
  program.uses(state_.region(), Access::write);
  program.uses(learning_rate_.region(), Access::read);
  program.uses(moments_.region(), Access::write);

  const std::int64_t count = weights.gradients().size();
  const auto add = [&]<class Rule>(const Rule& rule) {
    program.add_kernel(Lane::main, UpdateKernel<Rule>{rule, state_.get(), weights.values().get(),
                                                      weights.gradients().get(), count});
  };
  if (const auto* adam = std::get_if<Adam>(&optimizer_)) {
    add(AdamRule{moments_.get(), moments_.get() + count, static_cast<float>(1 - adam->beta1),
                 static_cast<float>(1 - adam->beta2), static_cast<float>(adam->epsilon)});
  } else {
    add(SgdRule{});
  }
}

}  // namespace tenure::detail
