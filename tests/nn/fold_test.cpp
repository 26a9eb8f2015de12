#include "layer_reference.hpp"
#include "support/models.hpp"
#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;
using Activation::gelu, Activation::relu, Activation::silu;

namespace {

void check_folds(const std::vector<Layer>& layers, const Where& where = Where::current()) {
  const Model model{Stack{layers}};
  const Model plain = folded(model);
  for (const PlacedLayer& placed : plain.layers()) {
    const std::string_view kind = kind_of(*placed.layer);
    BOOST_CHECK(kind != "BatchNorm" && kind != "Scaling" && kind != "Dropout");
  }
  const Rows inputs{static_cast<std::size_t>(model.inputs()),
                    as_doubles(random_floats(6 * model.inputs(), 1, -3, 3))};
  check_close(LayerReference(plain, false).forward(inputs).values,
              LayerReference(model, false).forward(inputs).values, 1e-5, where);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(folding)

BOOST_AUTO_TEST_CASE(keeps_the_outputs) {
  check_folds({dense(3, 4), batch_norm(4, relu), Dropout{}, dense(4, 2)});
  check_folds({Dense::random(3, 4, {.bias = false}), batch_norm(4, gelu)});
  check_folds({dense(3, 4, Activation::tanh), batch_norm(4), Dropout{}, dense(4, 2)});
  check_folds({scaling(3), batch_norm(3), dense(3, 4, relu), dense(4, 2), scaling(2)});
  check_folds({scaling(3), Stack{{Stack{{Dropout{}}}, dense(3, 4)}}, Stack{{batch_norm(4, silu)}}});
  check_folds(
      {scaling(3), Parallel{{dense(3, 2, relu), dense(3, 2)}, Combine::filter, dense(3, 2)}});
  check_folds({Parallel{{dense(3, 2), dense(3, 4)}}, batch_norm(6), dense(6, 1)});
  check_folds(rich_model().root.children);
}

BOOST_AUTO_TEST_CASE(leaves_a_plain_model_alone) {
  const Model model{Stack{{dense(3, 4, relu), View{{2, 4}}, Parallel{{dense(4, 2), dense(4, 1)}}}}};
  BOOST_CHECK(folded(model) == model);
}

BOOST_AUTO_TEST_CASE(says_which_layer_it_cannot_fold) {
  const auto check_refused = [](const std::vector<Layer>& layers, const char* cause) {
    check_throws([&] { std::ignore = folded({Stack{layers}}); }, cause);
  };
  check_refused({dense(3, 4, relu), batch_norm(4, Activation::tanh), dense(4, 2)}, "layer 1");
  check_refused({dense(3, 4, relu), scaling(4)}, "layer 1");
  check_refused({batch_norm(3)}, "layer 0");
  BatchNorm nearly_constant(2);
  nearly_constant.running_mean = {{2}, {0, 20240.1F}};
  nearly_constant.running_variance = {{2}, {0, 0}};
  check_refused({nearly_constant, dense(2, 2)}, "feature 1 varies so little around 20240.1");
}

DEVICE_TEST(a_skip_connection_becomes_a_dense_layer) {
  const Model model{
      Stack{{scaling(4), residual({dense(4, 4, Activation::tanh), Identity{}}), dense(4, 2)}}};
  const Model plain = folded(model);
  for (const PlacedLayer& placed : plain.layers()) {
    BOOST_CHECK(kind_of(*placed.layer) != "Identity" && kind_of(*placed.layer) != "Scaling");
  }
  const auto inputs = upload(*this, {3, 4}, random_floats(12, 1));
  check_close(Session(plain, pool, stream).forward(inputs).read_to_vec(),
              Session(model, pool, stream).forward(inputs).read_to_vec());
}

BOOST_AUTO_TEST_CASE(what_welvet_lacks_is_refused) {
  const auto check_refused = [](const Layer& layer, const char* cause) {
    check_throws([&] { std::ignore = folded({Stack{{Dropout{}, dense(2, 4), layer}}}); }, cause);
  };
  check_throws([] { std::ignore = folded({Stack{{View{{1, 20'000}}, Parallel{{Identity{}}}}}}); },
               "over 268435456 weights");
  check_refused(layer_norm(4), "layer 2 is of the kind LayerNorm, which Welvet lacks");
  check_refused(dense(4, 2, Activation::elu), "layer 2 has the activation ELU");
  check_refused(batch_norm(4, Activation::sine), "layer 1 has the activation Sine");
}

BOOST_AUTO_TEST_SUITE_END()
