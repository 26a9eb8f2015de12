// The optimizers against their formulas in float64, groups, and clipping.
#include <cmath>

#include "support/models.hpp"
#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

/// One weight and its moments.
struct Weight {
  double value = 1;
  double first = 0;
  double second = 0;
  int steps = 0;

  void step(const Sgd& sgd, double g) {
    g += sgd.weight_decay * value;
    first = (sgd.momentum * first) + g;
    value -= sgd.learning_rate * (sgd.nesterov ? g + (sgd.momentum * first) : first);
  }
  void step(const Adagrad& adagrad, double g) {
    g += adagrad.weight_decay * value;
    second += g * g;
    value -= adagrad.learning_rate * g / (std::sqrt(second) + adagrad.epsilon);
  }
  void step(const RmsProp& rms, double g) {
    g += rms.weight_decay * value;
    second = (rms.alpha * second) + ((1 - rms.alpha) * g * g);
    first = (rms.momentum * first) + (g / (std::sqrt(second) + rms.epsilon));
    value -= rms.learning_rate * first;
  }
  void step(const Adam& adam, double g) {
    g += adam.weight_decay * value;
    ++steps;
    first = (adam.beta1 * first) + ((1 - adam.beta1) * g);
    second = (adam.beta2 * second) + ((1 - adam.beta2) * g * g);
    value -= adam.learning_rate * first / (1 - std::pow(adam.beta1, steps)) /
             (std::sqrt(second / (1 - std::pow(adam.beta2, steps))) + adam.epsilon);
  }
  void step(const AdamW& adam, double g) {
    value *= 1 - (adam.learning_rate * adam.weight_decay);
    step(Adam{adam.learning_rate, adam.beta1, adam.beta2, adam.epsilon}, g);
  }
  void step(const Optimizer& optimizer, double g) {
    std::visit([&](const auto& own) { this->step(own, g); }, optimizer);
  }
};

/// Single weights that start as 1, in layers "0.0", "0.1" and so on, with the gradients that they
/// are told.
struct Dials {
  Dials(const OnDevice& where, std::int64_t count, const SessionOptions& options)
      : on(where),
        session({Stack{{Parallel{std::vector<Layer>(count, Dense{{{1, 1}, {1}}})}}}}, on.pool,
                on.stream, options) {}

  std::vector<float> step(const std::vector<float>& gradients) {
    const auto one = upload(on, {1, 1}, {1});
    const auto slopes = upload(on, {1, std::ssize(gradients)}, gradients);
    auto outputs = slopes.clone();
    session.backward(session.training_forward(one, outputs), slopes);
    session.update();
    return session.forward(one).read_to_vec();
  }

  const OnDevice& on;
  Session session;
};

std::vector<Optimizer> every_optimizer() {
  return {Sgd{0.1},
          Sgd{0.1, 0.9, false, 0.05},
          Sgd{0.1, 0.8, true},
          Adagrad{0.1},
          Adagrad{0.1, 0.01, 0.05},
          RmsProp{},
          RmsProp{0.01, 0.9, 0.01, 0.7, 0.05},
          Adam{0.1},
          Adam{0.1, 0.7, 0.9, 0.01, 0.05},
          AdamW{0.1},
          AdamW{0.1, 0.7, 0.9, 0.01, 0.3}};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(optimizers)

DEVICE_TEST(each_follows_its_formula_in_a_group_of_its_own) {
  const std::vector<Optimizer> all = every_optimizer();
  SessionOptions options{.optimizer = all.front()};
  for (std::size_t index = 1; index < all.size(); ++index) {
    options.groups.push_back({{"0." + std::to_string(index)}, all[index]});
  }
  Dials weights(*this, std::ssize(all), options);
  std::vector<Weight> reference(all.size());
  for (unsigned step = 0; step < 20; ++step) {
    const std::vector<float> gradients = random_floats(all.size(), step);
    std::vector<double> expected;
    for (std::size_t index = 0; index < all.size(); ++index) {
      reference[index].step(all[index], gradients[index]);
      expected.push_back(reference[index].value);
    }
    check_close(weights.step(gradients), expected);
  }
}

DEVICE_TEST(adamw_decays_the_weight_and_adam_the_gradient) {
  check_close(
      Dials(*this, 1, {.optimizer = AdamW{.learning_rate = 0.1, .weight_decay = 0.1}}).step({0}),
      {0.99});
  check_close(
      Dials(*this, 1, {.optimizer = Adam{.learning_rate = 0.1, .weight_decay = 0.1}}).step({0}),
      {0.9});
}

DEVICE_TEST(groups_choose_rates_and_freezing_and_the_last_one_wins) {
  Dials weights(*this, 4,
                {.optimizer = Sgd{0.5},
                 .groups = {{.members = {"0"}, .frozen = true},
                            {.members = {"0.1.weight"}},
                            {.members = {"0.2"}, .learning_rate = 0.25},
                            {.members = {"0.3"}, .optimizer = Sgd{1}, .learning_rate = 0.125}}});
  check_equal(weights.step({1, 1, 1, 1}), {1, 0.5, 0.75, 0.875});
  weights.session.set_learning_rate(2);
  weights.session.set_group_learning_rate(3, 0);
  check_equal(weights.step({1, 1, 1, 1}), {1, -1.5, 0.5, 0.875});
  check_throws([&] { weights.session.set_group_learning_rate(1, 1); },
               "no rate or optimizer of its own");
  check_throws([&] { weights.session.set_group_learning_rate(4, 1); }, "no group 4 among 4");
}

DEVICE_TEST(a_frozen_layer_keeps_every_number) {
  Session session(
      rich_model(), pool, stream,
      {.optimizer = AdamW{0.1}, .groups = {{.members = {"2", "3", "4.0.gate"}, .frozen = true}}});
  session.step(upload(*this, {8, 6}, random_floats(48, 1)),
               upload(*this, {8}, random_labels(8, 3, 2)));
  const Weights after = session.weights();
  for (const auto& [name, before] : rich_model().weights()) {
    BOOST_TEST_INFO_SCOPE(name);
    const bool is_kept =
        name.starts_with("0.") || name.starts_with("2.") || name.starts_with("4.0.gate");
    BOOST_CHECK_EQUAL(after.at(name) == before, is_kept);
  }
}

DEVICE_TEST(clipping_takes_the_norm_over_all_groups_that_train) {
  Dials weights(
      *this, 3,
      {.optimizer = Sgd{1},
       .groups = {{.members = {"0.1"}, .learning_rate = 2}, {.members = {"0.2"}, .frozen = true}},
       .max_gradient_norm = 1});
  check_close(weights.step({3, 4, 100}), {0.4, -0.6, 1});
  check_equal(weights.session.gradient("0.0.weight").read_to_vec(), {3});
  check_close(weights.step({0.3F, 0.4F, 0}), {0.1, -1.4, 1});
  check_close(weights.step({3e30F, 4e30F, 0}), {-0.5, -3, 1});  // The squares are beyond float32.
}

DEVICE_TEST(a_whole_step_of_a_large_model_is_clipped_to_the_norm) {
  const Model model = make_mlp({300, 301, 3});
  Session session(model, pool, stream, {.optimizer = Sgd{1}, .max_gradient_norm = 0.125});
  session.step(upload(*this, {4, 300}, random_floats(1200, 1)),
               upload(*this, {4}, random_labels(4, 3, 2)));
  double squares = 0;
  for (const auto& [name, parameter] : session.weights()) {
    const std::vector<double> after = parameter.to_doubles();
    const std::vector<double> before = model.weights().at(name).to_doubles();
    for (std::size_t at = 0; at < after.size(); ++at)
      squares += std::pow(after[at] - before[at], 2);
  }
  check_close(std::sqrt(squares), 0.125, 1e-6);
}

DEVICE_TEST(bad_settings_are_named) {
  const auto check_refused = [&](const SessionOptions& options, const char* cause) {
    check_throws([&] { Session(make_mlp({2, 2}), pool, stream, options); }, cause);
  };
  check_refused({.optimizer = Sgd{.momentum = 1}}, "Sgd: the momentum must be in [0, 1), not 1");
  check_refused({.optimizer = Sgd{.nesterov = true}}, "needs a momentum");
  check_refused({.optimizer = Adagrad{.epsilon = 0}}, "Adagrad: epsilon");
  check_refused({.optimizer = RmsProp{.alpha = -1}}, "RmsProp: alpha");
  check_refused({.optimizer = AdamW{.weight_decay = std::nan("")}}, "AdamW: the weight decay");
  check_refused({.optimizer = Sgd{}, .max_gradient_norm = 0}, "gradient norm must be positive");
  check_refused({.optimizer = Sgd{}, .groups = {{{"0.weights"}}}}, R"(group 0 names "0.weights")");
  check_refused({.optimizer = Sgd{}, .groups = {{.members = {"0"}, .learning_rate = -1}}},
                "the learning rate");
}

BOOST_AUTO_TEST_SUITE_END()
