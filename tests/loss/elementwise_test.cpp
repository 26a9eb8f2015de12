#include <cmath>
#include <limits>

#include <tenure/loss.hpp>

#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

BOOST_AUTO_TEST_SUITE(elementwise_losses)

DEVICE_TEST(mse_gives_the_known_values_in_every_form) {
  const auto guess = upload(*this, {2, 2}, {1, 2, 3, 4});
  const auto zeros = upload(*this, {2, 2}, {0, 0, 0, 0});
  Tensor<float> gradient(pool, {2, 2}, stream);
  LossWorkspace workspace(pool, stream);

  check_close(mse_with_gradient(guess, zeros, gradient, workspace, stream).read(), 7.5);
  check_close(gradient.read_to_vec(), {0.5, 1, 1.5, 2});
  check_close(mse(guess, zeros, workspace, stream, {Reduction::sum}).read(), 30);
  Loss each = mse(guess.transposed(), zeros, workspace, stream, {Reduction::none});
  check_close(each.read_to_vec(), {1, 9, 4, 16});
  check_throws([&] { std::ignore = each.read(); }, "use read_to_vec");

  mse_backward(guess, zeros, {upload(*this, Shape(), {3}), 2}, gradient, workspace, stream);
  check_close(gradient.read_to_vec(), {3, 6, 9, 12});
  mse_backward(guess, zeros, {guess}, gradient, workspace, stream, {Reduction::none});
  check_close(gradient.read_to_vec(), {2, 8, 18, 32});
}

DEVICE_TEST(bce_is_accurate_for_confident_logits) {
  const auto logits = upload(*this, {3}, {20, -120, 0});
  const auto labels = upload(*this, {3}, {1, 1, 0});
  Tensor<float> gradient(pool, {3}, stream);
  LossWorkspace workspace(pool, stream);
  const std::vector<float> losses =
      bce_with_logits_with_gradient(logits, labels, gradient, workspace, stream, {Reduction::none})
          .read_to_vec();
  check_close(losses, {0, 120, 0.693147});
  check_close(gradient.read_to_vec(), {0, -1, 0.5});
  check_close(losses[0] / 2.061154e-9, 1);
  check_close(gradient.read_to_vec()[0] / -2.061154e-9, 1);
}

DEVICE_TEST(bce_of_infinite_logits_is_never_nan) {
  constexpr float kInf = std::numeric_limits<float>::infinity();
  LossWorkspace workspace(pool, stream);
  Loss loss =
      bce_with_logits(upload(*this, {3}, {kInf, -kInf, -kInf}), upload(*this, {3}, {1, 0, 0.9F}),
                      workspace, stream, {Reduction::none});
  check_equal(loss.read_to_vec(), {0, 0, kInf});
}

DEVICE_TEST(both_match_the_reference_at_every_size) {
  LossWorkspace workspace(pool, stream);
  for (const std::int64_t count : {1, 255, 257, 1'000'003}) {
    const auto x = random_floats(count, 1, -6, 6);
    const auto t = random_floats(count, 2, 0, 1);
    double squared = 0;
    double binary = 0;
    std::vector<double> slopes;
    for (std::int64_t i = 0; i < count; ++i) {
      const double p = 1 / (1 + std::exp(-double{x[i]}));
      squared += std::pow(double{x[i]} - t[i], 2);
      binary -= (t[i] * std::log(p)) + ((1.0 - t[i]) * std::log(1 - p));
      slopes.push_back(p - t[i]);
    }

    const auto logits = upload(*this, {count}, x);
    const auto targets = upload(*this, {count}, t);
    const auto size = static_cast<float>(count);
    check_close(mse(logits, targets, workspace, stream).read(), squared / size);
    check_close(bce_with_logits(logits, targets, workspace, stream).read(), binary / size);
    Tensor<float> gradient(pool, {count}, stream);
    bce_with_logits_backward(logits, targets, {.scale = size}, gradient, workspace, stream);
    check_close(gradient.read_to_vec(), slopes, 1e-6);
  }
}

DEVICE_TEST(a_long_mean_does_not_stall) {
  Tensor<float> ones(pool, {1 << 25}, stream);
  Tensor<float> zeros(pool, {1 << 25}, stream);
  fill(ones, 1, stream);
  fill(zeros, 0, stream);
  LossWorkspace workspace(pool, stream);
  BOOST_CHECK_EQUAL(mse(ones, zeros, workspace, stream).read(), 1);
}

DEVICE_TEST(nothing_is_broadcast_and_nothing_has_no_mean) {
  const auto four = upload(*this, {4}, {1, 2, 3, 4});
  const Tensor<float> empty(pool, {0}, stream);
  LossWorkspace workspace(pool, stream);
  check_throws([&] { mse(four.reshape({4, 1}), four, workspace, stream); }, "[4, 1], not [4]");
  check_throws([&] { mse(four, upload<int>(*this, {4}, {1, 2, 3, 4}), workspace, stream); },
               "must be float32, not int32");
  check_throws([&] { mse(empty, empty, workspace, stream); }, "nothing to take the mean of");
  BOOST_CHECK_EQUAL(mse(empty, empty, workspace, stream, {Reduction::sum}).read(), 0);
}

BOOST_AUTO_TEST_SUITE_END()
