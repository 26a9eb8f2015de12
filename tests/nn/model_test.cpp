#include <algorithm>
#include <cmath>

#include <tenure/nn.hpp>

#include "support/testing.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

std::vector<double> decoded(Storage storage, const std::vector<unsigned char>& bytes, float scale) {
  const auto raw = std::as_bytes(std::span(bytes));
  const auto count = static_cast<std::int64_t>(bytes.size() / size_of(storage));
  return Parameter({count}, storage, {raw.begin(), raw.end()}, scale).to_doubles();
}

}  // namespace

BOOST_AUTO_TEST_SUITE(models)

BOOST_AUTO_TEST_CASE(an_mlp_starts_as_in_pytorch) {
  const Model model = make_mlp({100, 50, 3}, {.activation = Activation::tanh, .seed = 1});
  BOOST_CHECK_EQUAL(model.inputs(), 100);
  BOOST_CHECK_EQUAL(model.outputs(), 3);
  BOOST_CHECK(std::get<Dense>(model.root.children[0]).activation == Activation::tanh);
  BOOST_CHECK(std::get<Dense>(model.root.children[1]).activation == Activation::linear);
  const auto [least, most] = std::ranges::minmax(model.weights().at("0.weight").to_floats());
  BOOST_CHECK(least >= -0.1F && least < -0.099F && most <= 0.1F && most > 0.099F);

  BOOST_CHECK(model == make_mlp({100, 50, 3}, {.activation = Activation::tanh, .seed = 1}));
  BOOST_CHECK(model != make_mlp({100, 50, 3}, {.activation = Activation::tanh, .seed = 2}));
  const Weights square = make_mlp({4, 4, 4}, {.bias = false}).weights();
  BOOST_CHECK_EQUAL(square.size(), 2);
  BOOST_CHECK(square.at("0.weight") != square.at("1.weight"));
  check_throws([] { std::ignore = make_mlp({4}); }, "two widths or more");
  check_throws([] { std::ignore = make_mlp({4, 0}); }, "widths must be positive");
}

BOOST_AUTO_TEST_CASE(parameters_are_named_by_their_place) {
  Model model = make_mlp({2, 3}, {.bias = false});
  model.root.children.emplace_back(make_mlp({3, 4, 5}).root);
  std::string names;
  for (const auto& [name, parameter] : model.weights()) names.append(name).append(" ");
  BOOST_CHECK_EQUAL(names, "0.weight 1.0.bias 1.0.weight 1.1.bias 1.1.weight ");
}

BOOST_AUTO_TEST_CASE(validation_names_the_layer) {
  check_throws([] { Model().validate(); }, "the root has no layers");
  Model model = make_mlp({2, 3});
  model.root.children.emplace_back(Stack{});
  check_throws([&] { model.validate(); }, "stack 1 has no layers");
  model.root.children[1] = make_mlp({4, 1}).root;
  check_throws([&] { model.validate(); },
               "layer 1.0 takes 4 inputs but the layer before it gives 3");
  model.root.children[1] = Dense{Parameter({1, 3}, {1, 2, 3}), Parameter({2}, {1, 2})};
  check_throws([&] { model.validate(); }, "layer 1 has 1 outputs but a bias of [2]");
}

BOOST_AUTO_TEST_CASE(weights_are_replaced_wholly_or_not_at_all) {
  Model model = make_mlp({4, 3, 2});
  const Model before = model;
  const Weights other = make_mlp({4, 3, 2}, {.seed = 1}).weights();

  Weights wrong = other;
  wrong.at("1.weight") = Parameter({3, 2}, std::vector<float>(6));
  check_throws([&] { model.set_weights(wrong); }, "1.weight is [3, 2] where [2, 3] is wanted");
  wrong.erase("1.weight");
  check_throws([&] { model.set_weights(wrong); }, "no value is given for 1.weight");
  wrong = other;
  wrong["2.bias"] = {};
  check_throws([&] { model.set_weights(wrong); }, "no parameter 2.bias");
  BOOST_CHECK(model == before);

  model.set_weights(other);
  BOOST_CHECK(model.weights() == other);
}

BOOST_AUTO_TEST_CASE(parameters_decode_every_storage_type) {
  check_equal(decoded(Storage::float16, {0x00, 0xC1, 0x01, 0x00}, 9), {-2.5, 0x1p-24});
  check_equal(decoded(Storage::bfloat16, {0x20, 0xC0}, 9), {-2.5});
  check_equal(decoded(Storage::fp8e4m3, {0xC2, 0x03, 0x7F}, 9), {-2.5, 0, 448});
  check_equal(decoded(Storage::int8, {0xFB, 0x7F}, 0.5), {-2.5, 63.5});
  check_throws([] { decoded(Storage::float32, {1, 2, 3, 4, 5}, 1); }, "5 bytes are not [1]");
  check_throws([] { Parameter({2, 2}, {1, 2, 3}); }, "needs 4 values, not 3");
}

BOOST_AUTO_TEST_CASE(train_modes_take_welvets_spellings) {
  BOOST_CHECK_EQUAL(TrainMode(" normalbp ").name(), "NormalBP");
  BOOST_CHECK_EQUAL(TrainMode("SGD").name(), "NormalBP");
  BOOST_CHECK_EQUAL(TrainMode("mesh_alt").name(), "MeshTweenAlt");
  BOOST_CHECK_EQUAL(TrainMode("step-async-proxy").name(), "StepTweenSplitHeadProxyAsync");
  BOOST_CHECK_EQUAL(TrainMode("").name(), "inherit");
  check_throws([] { TrainMode("normal_bp"); }, "unknown mode \"normal_bp\"");
}

BOOST_AUTO_TEST_SUITE_END()
