#include <cmath>
#include <numeric>

#include "support/models.hpp"
#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

std::vector<float> table_gradient(const OnDevice& on, const std::vector<float>& indices,
                                  const std::vector<float>& upstream) {
  const auto rows = std::ssize(indices);
  Session session({Stack{{Embedding::random(3, 1)}}}, on.pool, on.stream, {.optimizer = Sgd{}});
  Tensor<float> outputs(on.pool, {rows, 1}, on.stream);
  session.backward(session.training_forward(upload(on, {rows, 1}, indices), outputs),
                   upload(on, {rows, 1}, upstream));
  return session.gradient("0.weight").read_to_vec();
}

}  // namespace

BOOST_AUTO_TEST_SUITE(embeddings)

BOOST_AUTO_TEST_CASE(start_standard_normal) {
  const std::vector<double> values = Embedding::random(1000, 40).weights.to_doubles();
  check_close(std::accumulate(values.begin(), values.end(), 0.0) / 40'000, 0, 0.02);
  check_close(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / 40'000, 1,
              0.03);
  check_throws([] { std::ignore = Embedding::random(Embedding::kMaxEntries + 1, 1); },
               "16777216 entries");
}

DEVICE_TEST(gradients_are_right_at_any_scale_and_in_any_order) {
  constexpr std::size_t kRows = 100'000;
  const std::vector<float> indices(kRows, 2);
  for (const float scale : {1e-30F, 1.0F, 1e30F}) {
    std::vector<float> upstream = random_floats(kRows, 1, -scale, 2 * scale);
    const std::vector<float> gradient = table_gradient(*this, indices, upstream);
    check_close(gradient[2] / std::accumulate(upstream.begin(), upstream.end(), 0.0), 1, 1e-7);
    BOOST_CHECK(gradient[0] == 0 && gradient[1] == 0);
    std::ranges::reverse(upstream);
    check_equal(table_gradient(*this, indices, upstream), gradient);
  }
  check_close(table_gradient(*this, {0, 1}, {1e-6F, 1e3F})[0] / 1e-6F, 1, 1e-7);
  BOOST_CHECK(std::isnan(table_gradient(*this, {0, 1}, {1, std::nanf("")})[1]));
}

DEVICE_TEST(bf16_does_not_round_an_index) {
  const Embedding embedding = Embedding::random(5000, 1);
  Session session({Stack{{Dropout{}, embedding}}}, pool, stream, {.precision = Precision::bf16});
  check_equal(session.forward(upload(*this, {1, 1}, {4097})).read_to_vec(),
              {embedding.weights.to_doubles()[4097]});
}

DEVICE_TEST(a_bad_index_skips_the_step_and_is_named_once) {
  Session session({Stack{{Embedding::random(5, 4), dense(4, 4, Activation::relu), dense(4, 2)}}},
                  pool, stream, {.optimizer = Sgd{}});
  const Weights before = session.weights();
  const auto labels = upload<std::int64_t>(*this, {2}, {0, 1});
  for (const auto& [index, shown] :
       {std::pair{5.0F, "5"}, {-1.0F, "-1"}, {2.5F, "2.5"}, {std::nanf(""), "nan"}}) {
    session.step(upload(*this, {2, 1}, {0, index}), labels);
    check_throws(
        [&] { std::ignore = session.progress(); },
        std::string("the index ") + shown + " in row 1 of a batch is not a whole number in [0, 5)");
  }
  BOOST_CHECK_EQUAL(session.progress().skipped_steps, 4);
  BOOST_CHECK(session.weights() == before);
  const std::vector<float> outputs =
      session.forward(upload(*this, {2, 1}, {4, 1e30F})).read_to_vec();
  BOOST_CHECK(std::isfinite(outputs[0]) && std::isnan(outputs[2]));
  check_throws([&] { std::ignore = session.forward(labels.view().reshape({2, 1})); },
               "cast the indices");
}

BOOST_AUTO_TEST_SUITE_END()
