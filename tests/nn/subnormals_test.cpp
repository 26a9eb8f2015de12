// On x86-64, a session's work flushes subnormal numbers, and nothing else does.
#include <cmath>

#include <tenure/nn.hpp>

#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

#if defined(__x86_64__) || defined(_M_X64)
BOOST_AUTO_TEST_SUITE(subnormals)

BOOST_AUTO_TEST_CASE(decaying_weights_go_from_normal_numbers_to_zero) {
  const OnDevice on(Device::cpu());
  const auto zeros = upload(on, {2, 256}, std::vector(512, 0.0F));
  Session session(
      make_mlp({256, 256}, {.bias = false}), on.pool, on.stream,
      {.objective = Mse{}, .optimizer = AdamW{.learning_rate = 1, .weight_decay = 0.5}});
  for (int step = 0; step < 118; ++step) session.step(zeros, zeros);
  const std::vector<float> weights = session.parameter("0.weight").read_to_vec();
  const auto count = [&](int kind) {
    return std::ranges::count(weights, kind, [](float weight) { return std::fpclassify(weight); });
  };
  BOOST_CHECK_EQUAL(count(FP_SUBNORMAL), 0);
  BOOST_CHECK_GT(count(FP_NORMAL), 1000);
  BOOST_CHECK_GT(count(FP_ZERO), 1000);
}

BOOST_AUTO_TEST_CASE(products_of_any_size_are_flushed_in_a_session_alone) {
  const OnDevice on(Device::cpu());
  constexpr float kTiny = 0x1p-70F;
  for (const std::int64_t size : {656, 128, 4}) {
    BOOST_TEST_INFO_SCOPE("size " << size);
    const std::vector tiny(size * size, kTiny);
    const auto inputs = upload(on, {size, size}, tiny);
    Session session({Stack{{Dense{Parameter({size, size}, tiny)}}}}, on.pool, on.stream);
    Tensor<float> outputs = session.forward(inputs);
    BOOST_CHECK(outputs.read_to_vec() == std::vector(size * size, 0.0F));

    // The same threads then serve the caller as before.
    matmul(inputs, inputs, outputs, on.stream);
    const float sum = std::ldexp(static_cast<float>(size), -140);
    BOOST_CHECK(outputs.read_to_vec() == std::vector(size * size, sum));
    scale(inputs, kTiny, outputs, on.stream);
    BOOST_CHECK(outputs.read_to_vec() == std::vector(size * size, 0x1p-140F));
  }
}

BOOST_AUTO_TEST_SUITE_END()
#endif
