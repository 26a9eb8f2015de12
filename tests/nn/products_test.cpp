// A dense layer's three products on the general path, with small integers, which are exact at every
// precision.
#include <cmath>

#include <tenure/nn.hpp>

#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

std::vector<float> random_signs(std::int64_t count, unsigned seed) {
  std::vector<float> values = random_floats(count, seed);
  for (float& value : values) value = std::round(value);
  return values;
}

struct ProductCase {
  ProductCase(std::int64_t with_rows, std::int64_t with_inputs, std::int64_t with_outputs)
      : rows(with_rows), inputs(with_inputs), outputs(with_outputs) {
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t output = 0; output < outputs; ++output) add_cell(row, output);
    }
  }

  void add_cell(std::int64_t row, std::int64_t output) {
    const float slope = dy[(row * outputs) + output];
    float sum = bias[output];
    for (std::int64_t input = 0; input < inputs; ++input) {
      sum += x[(row * inputs) + input] * weights[(output * inputs) + input];
      dx[(row * inputs) + input] += slope * weights[(output * inputs) + input];
      twice_of_weights[(output * inputs) + input] += 2 * slope * x[(row * inputs) + input];
    }
    y.push_back(sum);
    twice_of_bias[output] += 2 * slope;
  }

  void check(const OnDevice& on, Precision precision) const {
    const Dense dense{.weights = {{outputs, inputs}, weights}, .bias = Parameter({outputs}, bias)};
    Session session({Stack{{dense}}}, on.pool, on.stream,
                    {.optimizer = Sgd{}, .precision = precision, .use_fused_paths = false});
    Tensor<float> results(on.pool, {rows, outputs}, on.stream);
    Tensor<float> earliest(on.pool, {rows, inputs}, on.stream);
    const auto two_passes = [&](const std::vector<float>& given, const std::vector<float>& slopes) {
      const auto gradient = upload(on, results.shape(), slopes);
      const ForwardPass pass =
          session.training_forward(upload(on, earliest.shape(), given), results);
      for (const GradientMode mode : {GradientMode::overwrite, GradientMode::accumulate})
        session.backward(pass, gradient, {earliest, mode});
    };
    // This leaves NaN in every buffer, and must leave none in any padding that counts.
    two_passes(std::vector(x.size(), std::nanf("")), std::vector(dy.size(), std::nanf("")));
    session.update();

    two_passes(x, dy);
    BOOST_CHECK(results.read_to_vec() == y);
    BOOST_CHECK(earliest.read_to_vec() == dx);
    BOOST_CHECK(session.gradient("0.weight").read_to_vec() == twice_of_weights);
    BOOST_CHECK(session.gradient("0.bias").read_to_vec() == twice_of_bias);
    session.update();
    BOOST_CHECK_EQUAL(session.progress().steps, 1);
  }

  std::int64_t rows;
  std::int64_t inputs;
  std::int64_t outputs;
  std::vector<float> x = random_signs(rows * inputs, 1);
  std::vector<float> weights = random_signs(outputs * inputs, 2);
  std::vector<float> bias = random_signs(outputs, 3);
  std::vector<float> dy = random_signs(rows * outputs, 4);
  std::vector<float> y;
  std::vector<float> dx = std::vector<float>(x.size());
  std::vector<float> twice_of_weights = std::vector<float>(weights.size());
  std::vector<float> twice_of_bias = std::vector<float>(bias.size());
};

void check_products(const OnDevice& on, const std::vector<std::array<std::int64_t, 3>>& shapes) {
  for (const auto& [rows, inputs, outputs] : shapes) {
    const ProductCase own(rows, inputs, outputs);
    for (const Precision precision : {Precision::fp32, Precision::tf32, Precision::bf16}) {
      BOOST_TEST_INFO_SCOPE(rows << " by " << inputs << " by " << outputs << " in "
                                 << name_of(precision));
      own.check(on, precision);
    }
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(products)

DEVICE_TEST(small_ones_are_exact) {
  check_products(*this, {{1, 1, 1}, {33, 7, 9}, {128, 784, 40}, {5, 130, 257}, {1500, 31, 17}});
}

// Each size of tile, with and without parts of the batch.
GPU_TEST(thin_ones_are_exact) {
  check_products(*this, {{9001, 65, 33}, {35'001, 121, 100}, {1000, 64, 700}, {70'000, 3, 64}});
}

GPU_TEST(padded_ones_are_exact) {
  check_products(
      *this,
      {{700, 1023, 1001}, {9001, 513, 300}, {3, 5000, 3}, {40, 20'001, 3}, {2001, 520, 777}});
}

DEVICE_TEST(a_large_bias_before_a_norm_costs_no_digits) {
  const Dense shift{.weights = {{1, 1}, std::vector{1.0F}},
                    .bias = Parameter({1}, std::vector{1024.0F})};
  Session session({Stack{{shift, BatchNorm(1)}}}, pool, stream,
                  {.optimizer = Sgd{}, .precision = Precision::bf16});
  auto rows = upload(*this, {2, 1}, {-1.0F, 1.0F});
  std::ignore = session.training_forward(rows, rows);
  check_close(rows.read_to_vec(), {-1, 1}, 1e-4);
}

DEVICE_TEST(one_long_row_of_weights_is_not_padded) {
  const auto bytes_for = [&](std::int64_t inputs) {
    const Session session(make_mlp({inputs, 1}), pool, stream);
    return pool.stats().live_bytes;
  };
  constexpr std::int64_t kInputs = 1 << 18;
  BOOST_CHECK_LE(bytes_for(kInputs) - bytes_for(1), kInputs * sizeof(float));
}

BOOST_AUTO_TEST_SUITE_END()
