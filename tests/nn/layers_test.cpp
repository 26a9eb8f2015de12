// Every layer's outputs against float64, and its first and second derivatives against finite
// differences of those.
#include <algorithm>

#include "gradient_check.hpp"

using namespace tenure;
using namespace tenure::testing;
using Activation::gelu, Activation::relu, Activation::sigmoid, Activation::silu;

BOOST_AUTO_TEST_SUITE(layers)

DEVICE_TEST(dense_layers_and_norms_with_every_activation) {
  for (const Activation activation : kActivations) {
    BOOST_TEST_INFO_SCOPE(name_of(activation));
    check_layers(*this, {dense(5, 9, activation), dense(9, 2, activation)});
    check_layers(*this, {batch_norm(3, activation)});
    check_layers(*this, {dense(4, 7), layer_norm(7, activation), dense(7, 2)});
    check_layers(*this, {dense(4, 7, relu), batch_norm(7, activation), dense(7, 2)}, 35);
  }
}

DEVICE_TEST(layer_norm_at_any_width_and_mean) {
  for (const std::int64_t width : {1, 3, 16, 17, 70}) check_layers(*this, {layer_norm(width)}, 3);
  for (const auto& [width, mean] :
       {std::pair{4, 1e6F}, std::pair{531, 0.0F}, std::pair{4100, -1e4F}}) {
    const Model model{Stack{{layer_norm(width)}}};
    const auto x = random_floats(std::size_t{2} * width, 1, mean - 2, mean + 2);
    check_near(Session(model, pool, stream).forward(upload(*this, {2, width}, x)).read_to_vec(),
               LayerReference(model, false)
                   .forward({static_cast<std::size_t>(width), as_doubles(x)})
                   .values,
               1e-5);
  }
}

DEVICE_TEST(identities_and_residual_blocks) {
  check_layers(*this, {Identity{}, dense(4, 3, gelu), Identity{}});
  check_layers(*this, {residual({dense(4, 6, silu), dense(6, 4)})});
  check_layers(*this, {dense(3, 4), residual({residual({layer_norm(4)}), dense(4, 4, gelu)}),
                       Parallel{{dense(4, 2), Identity{}}}});
}

DEVICE_TEST(an_embedding_and_the_later_activations_at_every_precision) {
  const GradientCheck model(*this, embedding_model(), 9);
  model.check(with_precision(Precision::fp32), 5e-5);
  model.check(with_precision(Precision::tf32), 2e-2);
  model.check(with_precision(Precision::bf16), 1e-1);
  model.check_second_order(with_precision(Precision::fp32), 5e-5);
}

BOOST_AUTO_TEST_CASE(a_siren_starts_as_in_its_paper) {
  const Model model = make_mlp({2, 96, 96, 1}, {.activation = Activation::sine, .frequency = 20});
  const std::vector<double> bounds{1.0 / 2, 0.25 / 20, 0.25 / 20};
  for (std::size_t index = 0; index < 3; ++index) {
    const auto& layer = std::get<Dense>(model.root.children[index]);
    const auto [least, most] = std::ranges::minmax(layer.weights.to_doubles());
    check_close(std::vector{least / bounds[index], most / bounds[index]}, {-0.97, 0.97}, 0.03);
    BOOST_CHECK_EQUAL(layer.frequency, index < 2 ? 20 : 1);
    BOOST_CHECK(layer.activation == (index < 2 ? Activation::sine : Activation::linear));
  }
}

DEVICE_TEST(dropout_and_scaling) {
  check_layers(*this, {scaling(4)});
  check_layers(*this, {Dropout{0.5F}, dense(4, 3)});
  check_layers(*this, {scaling(4), dense(4, 16, relu), Dropout{0.3F}, dense(16, 3), scaling(3)});
}

DEVICE_TEST(nested_stacks_and_views) {
  check_layers(*this,
               {Stack{{dense(3, 4, relu), Stack{{dense(4, 5, relu)}}}}, Stack{{dense(5, 2)}}});
  check_layers(*this, {dense(5, 6, relu), View{{12, 3}}, batch_norm(3), dense(3, 2)});
  check_layers(*this, {dense(5, 6, relu), View{{2, 3, 6}}, dense(6, 2), View{{1, 12}}});
  check_layers(*this, {View{{6, 2, 2}}, dense(2, 3, gelu)});
}

DEVICE_TEST(every_way_to_combine_branches) {
  for (const Combine combine : {Combine::concat, Combine::add, Combine::avg, Combine::filter}) {
    BOOST_TEST_INFO_SCOPE(name_of(combine));
    Parallel three{{dense(5, 5, relu), Stack{{dense(5, 2, silu), dense(2, 5)}}, scaling(5)},
                   combine};
    Parallel one{{dense(4, 3, sigmoid)}, combine};
    if (combine == Combine::filter) {
      three.gate = dense(5, 3);
      one.gate = dense(4, 1);
    }
    check_layers(*this, {three});
    check_layers(*this, {dense(3, 5, relu), three, dense(combine == Combine::concat ? 15 : 5, 2)});
    check_layers(*this, {one});
  }
}

DEVICE_TEST(all_together_at_every_precision) {
  const GradientCheck model(*this, rich_model(), 9);
  model.check(with_precision(Precision::fp32), 2e-5);
  model.check(with_precision(Precision::tf32), 1e-2);
  model.check(with_precision(Precision::bf16), 5e-2);
  model.check_second_order(with_precision(Precision::fp32), 5e-5);
  model.check_second_order(with_precision(Precision::bf16), 5e-2);
}

DEVICE_TEST(freezing_any_parameters_leaves_the_other_gradients) {
  const GradientCheck model(*this, rich_model(), 5);
  SessionOptions growing = with_precision(Precision::fp32);
  growing.groups.push_back({.frozen = true});
  for (const auto& [name, parameter] : rich_model().weights()) {
    if (name.find("running") != std::string::npos) continue;
    BOOST_TEST_INFO_SCOPE("frozen: " << name);
    SessionOptions single = growing;
    single.groups[0].members = {name};
    model.check(single, 2e-5);
    growing.groups[0].members.push_back(name);
    model.check(growing, 2e-5);
    model.check_second_order(growing, 5e-5);
  }
}

DEVICE_TEST(a_view_fixes_the_batch_size) {
  const Model model{Stack{{dense(3, 4), View{{8, 2}}, dense(2, 2), View{{4, 4}}}}};
  BOOST_CHECK(model.fixed_batch_size() == 4);
  Session session(model, pool, stream, {.optimizer = Sgd{}});
  const auto inputs = upload(*this, {10, 3}, random_floats(30, 1));
  const auto labels = upload(*this, {10}, random_labels(10, 4, 2));
  check_throws([&] { std::ignore = session.forward(inputs); }, "takes 4 rows of 4, not 10");
  check_throws([&] { session.train_epoch({inputs, labels}, {.batch_size = 4}); }, "not 2");
  BOOST_CHECK_EQUAL(session.progress().steps, 0);

  const auto part = [&](std::int64_t first, std::int64_t rows) {
    return Dataset(inputs.slice(0, first, rows), labels.slice(0, first, rows));
  };
  session.train_epoch(part(0, 8), {.batch_size = 4});
  BOOST_CHECK_EQUAL(session.progress().steps, 2);
  check_close(session.evaluate(part(0, 8)).loss,
              (session.evaluate(part(0, 4)).loss + session.evaluate(part(4, 4)).loss) / 2);
}

DEVICE_TEST(a_view_that_changes_the_rows_needs_its_own_count_of_targets) {
  Session session({Stack{{dense(3, 4), View{{8, 2}}}}}, pool, stream, {.optimizer = Sgd{}});
  const auto inputs = upload(*this, {4, 3}, random_floats(12, 1));
  const std::vector<std::int64_t> classes = random_labels(8, 2, 2);
  const auto labels = upload(*this, {8}, classes);
  check_throws([&] { session.step(inputs, labels.slice(0, 0, 4)); }, "turns 4 rows into 8");

  const std::vector<float> logits = session.forward(inputs).read_to_vec();
  double hits = 0;
  for (std::size_t row = 0; row < 8; ++row) {
    hits += logits[(2 * row) + classes[row]] > logits[(2 * row) + 1 - classes[row]] ? 1 : 0;
  }
  const Evaluation result = session.evaluate(Dataset::as_one_batch(inputs, labels));
  check_close(result.accuracy.value_or(-1), hits / 8);
  session.step(inputs, labels);
  check_close(session.progress().last_loss, result.loss);
}

BOOST_AUTO_TEST_CASE(an_unsound_layer_is_named) {
  const auto check_refused = [](const Layer& layer, const char* cause) {
    check_throws([&] { Model{Stack{{dense(2, 4), layer}}}.validate(); }, cause);
  };
  check_refused(BatchNorm(3), "layer 1 takes 3 inputs but the layer before it gives 4");
  check_refused(BatchNorm(4, 1.5F), "a momentum from 0 to 1, not 1.5");
  check_refused(Dropout{1}, "a probability from 0 to below 1, not 1");
  check_refused(Scaling{random_vector(3, 1), random_vector(4, 1), random_vector(4, 1)},
                "a center of [3]");
  check_refused(View{{3, 3}}, "cannot view rows of 4 as [3, 3]");
  check_refused(Parallel{}, "has no branches");
  check_refused(LayerNorm(5), "layer 1 takes 5 inputs");
  check_refused(LayerNorm(0), "has 0 features");
  check_refused(Embedding::random(3, 2), "layer 1 takes 1 inputs");
  check_refused(Embedding{random_vector(3, 1), 4}, "must have a matrix");
  check_refused(residual({dense(4, 3)}), "cannot add branches of 4 and 3");
  check_refused(Dense{dense(4, 3).weights, {}, relu, 30}, "which only a sine can have");
  check_refused(Parallel{{dense(4, 2), dense(4, 3)}, Combine::add},
                "cannot add branches of 2 and 3");
  check_refused(Parallel{{dense(4, 2), dense(5, 2)}}, "layer 1.1 takes 5 inputs");
  check_refused(Parallel{{dense(4, 2)}, Combine::filter}, "is a filter with no gate");
  check_refused(Parallel{{dense(4, 2)}, Combine::filter, dense(4, 2)}, "a gate with 2 outputs");
}

BOOST_AUTO_TEST_SUITE_END()
