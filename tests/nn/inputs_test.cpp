// The forms that inputs and targets may take, and the gradient of the inputs.
#include <numeric>

#include "layer_reference.hpp"
#include "support/models.hpp"
#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

/// Training on 16-bit inputs must give the very bits of training on their values as floats.
template <class T>
void check_as_floats(const OnDevice& on, std::int64_t rows, Precision precision, bool has_labels) {
  const std::vector<T> values = converted<T>(random_floats(rows * 7, 1));
  const auto labels = random_labels(rows, 3, 2);
  const auto floats = random_floats(rows * 3, 3);
  const TensorIn targets =
      has_labels ? TensorIn(upload(on, {rows}, labels)) : upload(on, {rows, 3}, floats);
  const auto train = [&](const Dataset& data, const TensorIn& inputs) {
    Session session(make_mlp({7, 16, 3}), on.pool, on.stream,
                    {.objective = Mse{}, .optimizer = Adam{}, .precision = precision});
    session.train_epoch(data, {.batch_size = (rows / 2) + 1});
    return std::tuple(session.weights(), session.forward(inputs).read_to_vec(),
                      session.evaluate(data).loss);
  };
  const auto wide = upload(on, {rows, 7}, converted<float>(values));
  const auto narrow = upload(on, {rows, 7}, values);
  const auto expected = train({wide, targets}, wide);
  BOOST_CHECK(std::get<0>(expected) != make_mlp({7, 16, 3}).weights());
  BOOST_CHECK(train({narrow, targets}, narrow) == expected);
  const Device cpu = Device::cpu();
  BOOST_CHECK(train(Dataset::streamed(TensorView(cpu, values.data(), {rows, 7}),
                                      has_labels ? TensorIn(TensorView(cpu, labels.data(), {rows}))
                                                 : TensorView(cpu, floats.data(), {rows, 3})),
                    narrow) == expected);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(inputs)

DEVICE_TEST(may_have_16_bits_on_every_path) {
  for (const std::int64_t rows : {9, 1500}) {
    for (const Precision precision : {Precision::fp32, Precision::bf16}) {
      check_as_floats<BFloat16>(*this, rows, precision, true);
      check_as_floats<Half>(*this, rows, precision, false);
    }
  }
}

DEVICE_TEST(a_vector_of_targets_is_one_column) {
  const auto x = upload(*this, {5, 2}, random_floats(10, 1));
  const auto y = upload(*this, {5}, random_floats(5, 2));
  const auto train = [&](const TensorIn& targets) {
    Session session(make_mlp({2, 4, 1}), pool, stream, {.objective = Mse{}, .optimizer = Sgd{0.1}});
    session.step(x, targets);
    return session.weights();
  };
  BOOST_CHECK(train(y) == train(y.view().reshape({5, 1})));
  const TensorView<const float> column(x.flat().slice(0, 9), {5}, std::array<std::int64_t, 1>{2});
  BOOST_CHECK(train(column) == train(x.view().slice(1, 0, 1)));

  Session classifier(make_mlp({2, 3}), pool, stream, {.optimizer = Sgd{}});
  check_throws([&] { classifier.step(x, y); },
               "the model gives 3; class labels must be int32 or int64");
}

DEVICE_TEST(their_gradient_needs_no_optimizer_and_is_that_of_evaluation) {
  Model model = rich_model();
  model.root.children.insert(model.root.children.end(),
                             {layer_norm(3, Activation::gelu), dense(3, 3, Activation::relu)});
  const std::vector<float> x = random_floats(24, 1);
  const std::vector<float> upstream = random_floats(12, 2);
  const LayerReference reference(model, false);
  std::vector<double> expected;
  for (std::size_t at = 0; at < x.size(); ++at) {
    const auto loss_at = [&](double step) {
      Rows moved{6, as_doubles(x)};
      moved.values[at] += step;
      const std::vector<double> y = reference.forward(moved).values;
      return std::inner_product(y.begin(), y.end(), upstream.begin(), 0.0);
    };
    expected.push_back((loss_at(1e-6) - loss_at(-1e-6)) / 2e-6);
  }

  for (const std::optional<Optimizer>& optimizer :
       {std::optional<Optimizer>(), std::optional<Optimizer>(Sgd{})}) {
    Session session(model, pool, stream, {.optimizer = optimizer});
    Tensor<float> result(pool, {4, 6}, stream);
    session.input_gradient(upload(*this, {4, 6}, x), upload(*this, {4, 3}, upstream), result);
    BOOST_CHECK_LT(relative_error(result.read_to_vec(), expected), 1e-4);
    if (!optimizer) continue;
    check_equal(session.gradient("1.weight").read_to_vec(), std::vector<double>(48));
    session.update();
    BOOST_CHECK(session.progress().skipped_steps == 1 && session.weights() == model.weights());
  }
}

DEVICE_TEST(their_gradient_may_be_in_place_and_of_many_rows) {
  constexpr std::int64_t kRows = 70'000;  // More than inference takes at once.
  Session session({Stack{{Dense{{{1, 1}, {1}}, {}, Activation::relu2}}}}, pool, stream);
  std::vector<float> x = random_floats(kRows, 1, 0, 1);
  auto values = upload(*this, {kRows, 1}, x);
  session.input_gradient(values, values, values);
  for (float& value : x) value *= 2 * value;
  check_close(values.read_to_vec(), x);
}

BOOST_AUTO_TEST_SUITE_END()
