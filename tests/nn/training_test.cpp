// The numbers that a session computes.
#include <cmath>

#include "reference.hpp"
#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

enum class TargetKind : std::uint8_t { labels, floats };

/// A bound on the relative error of a whole array. Rounding moves some pre-activations across a
/// ReLU's kink, and the gradient's error is the square root of their fraction.
double relative_bound(const SessionOptions& options) {
  if (options.precision == Precision::fp32) return 2e-3;
  return options.precision == Precision::tf32 ? 0.08 : 0.15;
}

/// Takes steps on batches of the given sizes, and compares all that can be seen after each.
void check_path(const OnDevice& on, const Model& model, const SessionOptions& options,
                TargetKind kind, const std::vector<std::int64_t>& batches, double tolerance) {
  Session session(model, on.pool, on.stream, options);
  ReferenceNetwork reference(model, options);
  const std::int64_t width = model.outputs();
  unsigned seed = 0;
  for (const std::int64_t rows : batches) {
    BOOST_TEST_INFO_SCOPE("a batch of " << rows);
    const auto x = random_floats(rows * model.inputs(), ++seed, -2, 2);
    const auto inputs = upload(on, {rows, model.inputs()}, x);
    const std::vector<float> outputs = session.forward(inputs).read_to_vec();
    const std::vector<double> expected = reference.forward(as_doubles(x));
    check_close(outputs, expected, tolerance);
    BOOST_CHECK_LT(relative_error(outputs, expected), relative_bound(options));

    auto targets = random_floats(rows * width, ++seed, 0, 1);
    if (kind == TargetKind::labels) {
      const auto labels = random_labels(rows, std::max<std::int64_t>(width, 2), ++seed);
      for (std::int64_t i = 0; i < rows * width; ++i) {
        targets[i] = labels[i / width] == (width == 1 ? 1 : i % width) ? 1 : 0;
      }
      session.step(inputs, upload(on, {rows}, labels));
    } else {
      session.step(inputs, upload(on, {rows, width}, targets));
    }

    check_close(session.progress().last_loss, reference.step(as_doubles(x), as_doubles(targets)),
                tolerance);
    const Weights weights = session.weights();
    for (const auto& [name, variable] : reference.variables()) {
      BOOST_TEST_INFO_SCOPE(name);
      check_close(weights.at(name).to_floats(), variable.values, tolerance);
      if (options.freeze_biases && name.ends_with("bias")) continue;
      const std::vector<float> gradient = session.gradient(name).read_to_vec();
      check_close(gradient, variable.gradient, tolerance);
      BOOST_CHECK_LT(relative_error(gradient, variable.gradient), relative_bound(options));

      const auto change = [start = model.weights().at(name).to_doubles()](std::vector<double> now) {
        std::ranges::transform(now, start, now.begin(), std::minus());
        return now;
      };
      BOOST_CHECK_LT(relative_error(change(weights.at(name).to_doubles()), change(variable.values)),
                     relative_bound(options));
    }
  }
}

void check_training(const OnDevice& on, const Model& model, SessionOptions options, TargetKind kind,
                    const std::vector<std::int64_t>& batches, double tolerance = 1e-5) {
  check_path(on, model, options, kind, batches, tolerance);
  options.use_fused_paths = false;
  if (on.device.is_cuda()) check_path(on, model, options, kind, batches, tolerance);
}

Model one_layer(const Shape& shape, const std::vector<float>& weights, Activation activation) {
  return {Stack{{Dense{Parameter(shape, weights), std::nullopt, activation}}}};
}

/// The weight, first 1, after each Adam step with the given gradient and rates.
std::vector<float> adam_path(const OnDevice& on, float gradient, const std::vector<double>& rates) {
  Session session(one_layer({1, 1}, {1}, Activation::linear), on.pool, on.stream,
                  {.objective = Mse{}, .optimizer = Adam{}});
  std::vector<float> path{1};
  for (const double rate : rates) {
    // The gradient of (w x - t)^2 is 2 x (w x - t).
    const float x = gradient / 2;
    session.set_learning_rate(rate);
    session.step(upload(on, {1, 1}, {x}), upload(on, {1, 1}, {(path.back() * x) - 1}));
    path.push_back(session.parameter("0.weight").read_to_vec().front());
  }
  return path;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(training)

DEVICE_TEST(every_activation_matches_the_reference) {
  for (const Activation activation : kActivations) {
    for (const bool bias : {false, true}) {
      BOOST_TEST_INFO_SCOPE(name_of(activation) << (bias ? " with biases" : ""));
      Model model = make_mlp({5, 33, 16, 3},
                             {.activation = activation, .bias = bias, .seed = 1, .frequency = 2});
      std::get<Dense>(model.root.children.back()).activation = activation;
      // Three exponentials in a row would overflow.
      if (activation == Activation::exponential)
        std::get<Dense>(model.root.children[1]).activation = Activation::tanh;
      check_training(*this, model, {.objective = Mse{}, .optimizer = Sgd{0.1}}, TargetKind::floats,
                     {4, 1, 3, 257});
    }
  }
}

DEVICE_TEST(every_objective_matches_the_reference) {
  for (const Objective& objective :
       std::vector<Objective>{CrossEntropy{}, CrossEntropy{0.1F}, Mse{}, BceWithLogits{}, L1{},
                              Huber{0.3}, RelativeL2{0.5}}) {
    for (const TargetKind kind : {TargetKind::labels, TargetKind::floats}) {
      BOOST_TEST_INFO_SCOPE("objective " << objective.index());
      const SessionOptions options{.objective = objective, .optimizer = Sgd{0.1}};
      check_training(*this, make_mlp({7, 9, 40}), options, kind, {6, 6});
      if (std::holds_alternative<CrossEntropy>(objective)) continue;
      check_training(*this, make_mlp({7, 9, 1}), options, kind, {6, 6});
    }
  }
}

// The larger epsilon keeps rounding in a gradient near zero from becoming a whole step.
DEVICE_TEST(adam_matches_the_reference_over_many_steps) {
  const Adam adam{.learning_rate = 0.01, .beta1 = 0.8, .beta2 = 0.99, .epsilon = 1e-4};
  for (const bool freeze : {false, true}) {
    check_training(*this, make_mlp({6, 12, 4}, {.activation = Activation::tanh}),
                   {.optimizer = adam, .freeze_biases = freeze}, TargetKind::labels,
                   std::vector<std::int64_t>(20, 8));
  }
}

// cuBLASLt picks its kernels, and which epilogues it offers, by size and alignment.
DEVICE_TEST(relu_networks_of_any_size_match_the_reference) {
  const std::vector<std::vector<std::int64_t>> networks{
      {784, 256, 128, 10}, {1, 1, 1, 2}, {3, 129, 7, 2}, {64, 64, 64, 16}, {130, 2, 300, 5}};
  for (const auto& widths : networks) {
    BOOST_TEST_INFO_SCOPE("first widths " << widths[0] << ", " << widths[1]);
    check_training(*this, make_mlp(widths), {.optimizer = Sgd{0.1}}, TargetKind::labels,
                   {128, 1, 31});
    check_training(*this, make_mlp(widths), {.optimizer = Sgd{0.1}, .precision = Precision::tf32},
                   TargetKind::labels, {128, 97}, 3e-3);
    check_training(*this, make_mlp(widths), {.optimizer = Sgd{0.1}, .precision = Precision::bf16},
                   TargetKind::labels, {128, 97}, 2e-2);
  }
}

DEVICE_TEST(a_long_batch_matches_the_reference) {
  check_training(*this, make_mlp({3, 16, 2}), {.optimizer = Sgd{0.1}}, TargetKind::labels, {9001});
}

DEVICE_TEST(adam_adds_epsilon_after_its_bias_correction) {
  check_close(adam_path(*this, 1e-8F, {0.1}), {1, 0.95});
}

DEVICE_TEST(a_replay_sees_the_step_count_and_a_new_rate) {
  check_close(adam_path(*this, 0.5F, {0.1, 0.1, 0.01}), {1, 0.9, 0.8, 0.79});
}

DEVICE_TEST(fp32_is_exact_by_default) {
  constexpr std::int64_t kWidth = 64;
  std::vector<float> identity(kWidth * kWidth);
  for (std::int64_t i = 0; i < kWidth; ++i) identity[i * (kWidth + 1)] = 1;
  Session session(one_layer({kWidth, kWidth}, identity, Activation::relu), pool, stream);
  for (const std::int64_t rows : {1, 3, 257}) {
    const std::vector<float> inputs(rows * kWidth, 1024.5F);
    check_equal(session.forward(upload(*this, {rows, kWidth}, inputs)).read_to_vec(), inputs);
  }
}

DEVICE_TEST(bf16_does_not_round_a_sum_before_its_bias) {
  const Model model{Stack{
      {Dense{{{1, 2}, {1, 1}}, Parameter({1}, {-256}), Activation::tanh}, Dense{{{1, 1}, {1}}}}}};
  Session session(model, pool, stream, {.precision = Precision::bf16});
  check_close(session.forward(upload(*this, {1, 2}, {256, 0.5})).read_to_vec(), {std::tanh(0.5)},
              2e-3);
}

DEVICE_TEST(activations_pass_nan_on_and_survive_extremes) {
  for (const Activation activation : kActivations) {
    BOOST_TEST_INFO_SCOPE(name_of(activation));
    const Model model = one_layer({1, 1}, {1}, activation);
    // A sine is exact up to a million, and the exponential of 100 is beyond float32.
    const float huge = activation == Activation::sine ? 1e6F : 1e15F;
    const float large = activation == Activation::exponential ? 20 : 100;
    const std::vector<float> inputs{std::nanf(""), -huge, -large, 0, large, huge};
    Session session(model, pool, stream);
    check_close(session.forward(upload(*this, {6, 1}, inputs)).read_to_vec(),
                ReferenceNetwork(model, {}).forward(as_doubles(inputs)));
  }
}

DEVICE_TEST(evaluation_averages_over_all_rows_without_smoothing) {
  constexpr std::int64_t kRows = 70'000;  // More than inference takes at once.
  const Model model = make_mlp({4, 8, 3});
  const auto x = random_floats(kRows * 4, 1, -3, 3);
  const auto labels = random_labels(kRows, 3, 2);
  ReferenceNetwork reference(model, {});
  const std::vector<double> outputs = reference.forward(as_doubles(x));
  std::vector<double> one_hot(kRows * 3);
  double hits = 0;
  for (std::int64_t row = 0; row < kRows; ++row) {
    const auto logits = std::span(outputs).subspan(row * 3, 3);
    hits += std::ranges::max_element(logits) - logits.begin() == labels[row] ? 1 : 0;
    one_hot[(row * 3) + labels[row]] = 1;
  }

  Session session(model, pool, stream, {.objective = CrossEntropy{0.3F}});
  const auto inputs = upload(*this, {kRows, 4}, x);
  const Evaluation result = session.evaluate({inputs, upload(*this, {kRows}, labels)});
  check_close(result.loss, reference.step(as_doubles(x), one_hot));
  check_close(result.accuracy.value_or(-1), hits / kRows);
  check_close(session.forward(inputs).read_to_vec(), outputs);
}

DEVICE_TEST(float_targets_are_never_taken_for_probabilities_unasked) {
  const auto rows = upload(*this, {1, 2}, {0.5F, -0.5F});
  Session session(make_mlp({2, 2}), pool, stream, {.optimizer = Sgd{}});
  check_throws([&] { session.step(rows, rows); }, "float targets need an objective");
  check_throws([&] { std::ignore = session.evaluate(Dataset(rows, rows)); }, "need an objective");
}

BOOST_AUTO_TEST_SUITE_END()
