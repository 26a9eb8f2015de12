#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include <tenure/loss.hpp>

#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

constexpr float kInf = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

struct Result {
  std::vector<double> losses;
  std::vector<double> gradient;
};

/// Checks every form and reduction, and the gradient in place.
void check_forms(const OnDevice& on, const TensorIn& logits, const TensorIn& targets,
                 double smoothing, const Result& expected, const Where& where = Where::current()) {
  LossWorkspace workspace(on.pool, on.stream);
  Tensor<float> gradient(on.pool, logits.shape(), on.stream);
  const auto rows = static_cast<double>(expected.losses.size());
  const double mean = std::accumulate(expected.losses.begin(), expected.losses.end(), 0.0) / rows;

  CrossEntropyOptions options{Reduction::none, smoothing};
  check_close(cross_entropy_with_gradient(logits, targets, gradient, workspace, on.stream, options)
                  .read_to_vec(),
              expected.losses, 1e-5, where);
  check_close(gradient.read_to_vec(), expected.gradient, 1e-6, where);

  options.reduction = Reduction::mean;
  check_close(cross_entropy(logits, targets, workspace, on.stream, options).read(), mean, 1e-5,
              where);
  fill(gradient, 9, on.stream);
  cross_entropy_backward(logits, targets, {.scale = rows}, gradient, workspace, on.stream, options);
  check_close(gradient.read_to_vec(), expected.gradient, 1e-6, where);

  options.reduction = Reduction::sum;
  cast(logits, gradient, on.stream);
  Loss sum =
      cross_entropy_with_gradient(gradient, targets, gradient, workspace, on.stream, options);
  check_close(sum.read(), mean * rows, 1e-5, where);
  check_close(gradient.read_to_vec(), expected.gradient, 1e-6, where);
}

void check_row(const OnDevice& on, const std::vector<float>& logits, int label, double smoothing,
               const Result& expected, const Where& where = Where::current()) {
  check_forms(on, upload(on, {1, std::ssize(logits)}, logits), upload<int>(on, {1}, {label}),
              smoothing, expected, where);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(softmax_cross_entropy)

DEVICE_TEST(gives_the_known_values) {
  check_row(*this, {1, 2, 3}, 2, 0, {{0.407606}, {0.0900306, 0.2447285, -0.334759}});
  check_row(*this, {1, 2, 3}, 2, 0.1, {{0.507606}, {0.0566972, 0.2113951, -0.2680924}});
}

DEVICE_TEST(huge_logits_lose_nothing) {
  check_row(*this, {1000, 0, -1000}, 2, 0, {{2000}, {1, 0, -1}});
  check_row(*this, {1e8, 1e8}, 0, 0, {{0.693147}, {-0.5, 0.5}});
}

DEVICE_TEST(minus_infinity_masks_a_class) {
  check_row(*this, {0, -kInf, 1}, 2, 0, {{0.313262}, {0.2689414, 0, -0.2689414}});
  check_row(*this, {0, -kInf, 1}, 1, 0, {{kInf}, {0.2689414, -1, 0.7310586}});
  check_row(*this, {0, -kInf, 1}, 2, 0.1, {{kInf}, {0.2356081, -0.0333333, -0.2022748}});
}

DEVICE_TEST(nan_stays_in_its_row) {
  check_forms(*this, upload(*this, {3, 2}, {0, kNan, 0, 0, -kInf, -kInf}),
              upload<int>(*this, {3}, {0, 0, 0}), 0,
              {{kNan, 0.693147, kNan}, {kNan, kNan, -0.5, 0.5, kNan, kNan}});
}

DEVICE_TEST(the_lowest_float_masks_a_class_too) {
  constexpr float kLowest = std::numeric_limits<float>::lowest();
  check_row(*this, {kLowest, 0, kLowest, 1, kLowest}, 3, 0,
            {{0.313262}, {0, 0.2689414, 0, -0.2689414, 0}});
  check_row(*this, std::vector(5, kLowest), 0, 0, {{1.609438}, {-0.8, 0.2, 0.2, 0.2, 0.2}});
}

DEVICE_TEST(nan_or_infinity_anywhere_spoils_the_whole_row) {
  LossWorkspace workspace(pool, stream);
  for (const std::int64_t classes : {9, 301, 40'001}) {
    for (const std::int64_t place : {0L, 5L, classes / 2, classes - 1}) {
      std::vector<float> values(3 * classes);
      values[place] = kNan;
      values[classes + place] = kInf;
      auto logits = upload(*this, {3, classes}, values);
      Loss loss = cross_entropy_with_gradient(logits, upload<int>(*this, {3}, {1, 1, 1}), logits,
                                              workspace, stream, {Reduction::none});
      check_close(loss.read_to_vec(), {kNan, kNan, std::log(classes)});
      const auto is_nan = [](float derivative) { return std::isnan(derivative); };
      BOOST_CHECK(std::ranges::all_of(logits.slice(0, 0, 2).read_to_vec(), is_nan));
      // The clean row's gradient is scaled up, so that the tolerance is relative to 1 / classes.
      const auto clean = logits.slice(0, 2, 1);
      scale(clean, static_cast<double>(classes), clean, stream);
      std::vector<double> expected(classes, 1);
      expected[1] -= static_cast<double>(classes);
      check_close(clean.read_to_vec(), expected);
    }
  }
}

DEVICE_TEST(an_ignored_row_counts_for_nothing) {
  auto logits = upload(*this, {3, 3}, {1, 2, 3, 1, kNan, 3, 1, 2, 3});
  Tensor<float> gradient(pool, {3, 3}, stream);
  LossWorkspace workspace(pool, stream);
  const CrossEntropyOptions options{.label_smoothing = 0.1, .ignore_index = -100};
  const auto loss_for = [&](const std::vector<int>& labels) {
    fill(gradient, 9, stream);
    return cross_entropy_with_gradient(logits, upload(*this, {3}, labels), gradient, workspace,
                                       stream, options)
        .read();
  };
  check_close(loss_for({2, -100, 0}), 1.407606);
  check_close(gradient.slice(0, 0, 1).read_to_vec(), {0.0283486, 0.1056976, -0.1340462});
  check_equal(gradient.slice(0, 1, 1).read_to_vec(), {0, 0, 0});

  BOOST_CHECK_EQUAL(loss_for({-100, -100, -100}), 0);
  check_equal(gradient.read_to_vec(), std::vector<double>(9));
  check_throws([&] { loss_for({2, -100, -1}); }, "-1 in row 2 is outside [0, 3)");
  check_close(gradient.slice(0, 0, 1).read_to_vec(), {0.0283486, 0.1056976, -0.1340462});
}

DEVICE_TEST(class_weights_scale_the_terms_and_the_mean) {
  const auto logits = upload(*this, {2, 3}, {1, 2, 3, 1, 2, 3});
  LossWorkspace workspace(pool, stream);
  const CrossEntropyOptions options{.class_weights = upload(*this, {3}, {3, 0, 1})};
  const auto loss_for = [&](const TensorIn& targets) {
    return cross_entropy(logits, targets, workspace, stream, options).read();
  };
  const double total = (3 * 2.407606) + 0.407606;
  check_close(loss_for(upload<int>(*this, {2}, {0, 2})), total / 4);
  check_close(loss_for(upload(*this, {2, 3}, {1, 0, 0, 0, 0, 1})), total / 2);
  BOOST_CHECK_EQUAL(loss_for(upload<int>(*this, {2}, {1, 1})), 0);
}

DEVICE_TEST(the_weight_of_a_class_that_is_no_label_does_not_matter) {
  auto logits = upload(*this, {1, 3}, {1, 2, 3});
  Tensor<float> gradient(pool, {1, 3}, stream);
  LossWorkspace workspace(pool, stream);
  cross_entropy_with_gradient(logits, upload<int>(*this, {1}, {2}), gradient, workspace, stream,
                              {.class_weights = upload(*this, {3}, {kInf, 1, 1})},
                              {.log_softmax = logits});
  check_close(gradient.read_to_vec(), {0.0900306, 0.2447285, -0.334759});
}

DEVICE_TEST(a_mean_of_no_weight_does_not_hide_nan) {
  LossWorkspace workspace(pool, stream);
  Loss loss = cross_entropy(upload(*this, {1, 2}, {kNan, 0}), upload<int>(*this, {1}, {0}),
                            workspace, stream, {.class_weights = upload(*this, {2}, {0, 1})});
  BOOST_CHECK(std::isnan(loss.read()));
}

DEVICE_TEST(backward_works_from_a_saved_log_softmax) {
  auto logits = upload(*this, {2, 3}, {1, 2, 3, 0, -kInf, 21});
  const auto labels = upload<int>(*this, {2}, {2, 2});
  Tensor<float> log_sum_exp(pool, {2}, stream);
  LossWorkspace workspace(pool, stream);
  cross_entropy(logits, labels, workspace, stream, {},
                {.log_softmax = logits, .log_sum_exp = log_sum_exp});
  check_close(logits.read_to_vec(), {-2.407606, -1.407606, -0.407606, -21, -kInf, 0});
  check_close(log_sum_exp.read_to_vec(), {3.407606, 21});

  cross_entropy_backward(logits, labels, {}, logits, workspace, stream, {Reduction::sum});
  check_close(logits.read_to_vec(), {0.0900306, 0.2447285, -0.334759, 0, 0, 0});
  check_close(logits.read_to_vec().back() / -7.582560e-10, 1);
}

DEVICE_TEST(the_first_largest_logit_is_the_prediction) {
  constexpr float kLowest = std::numeric_limits<float>::lowest();
  const auto logits = upload(*this, {5, 2}, {1, 2, 3, 3, kLowest, kLowest, kNan, 0, -kInf, -kInf});
  Tensor<std::int64_t> correct(pool, Shape(), stream);
  LossWorkspace workspace(pool, stream);
  const auto count_for = [&](const TensorIn& targets) {
    cross_entropy(logits, targets, workspace, stream, {Reduction::none}, {.correct = correct});
    return correct.read_to_vec().front();
  };
  BOOST_CHECK_EQUAL(count_for(upload<int>(*this, {5}, {1, 0, 0, 1, 0})), 3);
  BOOST_CHECK_EQUAL(count_for(upload<int>(*this, {5}, {0, 1, 1, 0, 1})), 0);
  BOOST_CHECK_EQUAL(count_for(upload(*this, {5, 2}, {0.5, 0.5, 0.75, 0.25, 0, 1, 0, 1, 1, 0})), 2);
  BOOST_CHECK_EQUAL(count_for(upload(*this, {5, 2}, {kNan, 1, 0, 1, 0, 1, 0, 1, 1, 0})), 0);
}

DEVICE_TEST(no_rows_have_a_sum_but_no_mean) {
  Tensor<float> logits(pool, {0, 5000}, stream);
  const Tensor<int> labels(pool, {0}, stream);
  auto correct = upload<std::int64_t>(*this, Shape(), {9});
  LossWorkspace workspace(pool, stream);
  Loss loss = cross_entropy_with_gradient(logits, labels, logits, workspace, stream,
                                          {Reduction::sum}, {.correct = correct});
  BOOST_CHECK_EQUAL(loss.read(), 0);
  check_equal(correct.read_to_vec(), {0});
  BOOST_CHECK(cross_entropy(logits.slice(1, 0, 3), labels, workspace, stream, {Reduction::none})
                  .read_to_vec()
                  .empty());
  check_throws([&] { cross_entropy(logits, labels, workspace, stream); },
               "nothing to take the mean of");
}

DEVICE_TEST(a_long_row_keeps_its_small_terms) {
  std::vector<float> logits(131'072, -17);
  logits[0] = 0;
  LossWorkspace workspace(pool, stream);
  Loss loss = cross_entropy(upload(*this, {1, 131'072}, logits), upload<int>(*this, {1}, {0}),
                            workspace, stream);
  check_close(loss.read() / 0.00541159, 1);
}

DEVICE_TEST(takes_padded_rows_and_an_upstream_for_each) {
  const auto padded = upload(*this, {2, 4}, {9, 1, 2, 3, 9, 1, 2, 3});
  auto gradient = upload(*this, {2, 4}, std::vector<float>(8, 9));
  LossWorkspace workspace(pool, stream);
  cross_entropy_backward(padded.slice(1, 1, 3), upload<int>(*this, {2}, {2, 2}),
                         {.values = upload(*this, {2}, {0, 2})}, gradient.slice(1, 0, 3), workspace,
                         stream, {.reduction = Reduction::none});
  check_close(gradient.read_to_vec(), {0, 0, 0, 9, 0.180061, 0.489457, -0.669518, 9});
  check_equal(padded.read_to_vec(), {9, 1, 2, 3, 9, 1, 2, 3});
}

DEVICE_TEST(a_bad_label_is_reported_in_both_passes) {
  const auto logits = upload(*this, {2, 3}, {1, 2, 3, 1, 2, 3});
  Tensor<float> gradient(pool, {2, 3}, stream);
  LossWorkspace workspace(pool, stream);
  for (const std::int64_t bad : {3L, -1L, 1L << 32}) {
    const auto labels = upload<std::int64_t>(*this, {2}, {2, bad});
    const std::string message = std::to_string(bad) + " in row 1 is outside [0, 3)";
    Loss loss = cross_entropy(logits, labels, workspace, stream, {.reduction = Reduction::none});
    check_close(loss.view().read_to_vec(), {0.407606, kNan});
    check_throws([&] { std::ignore = loss.read_to_vec(); }, message);

    cross_entropy_backward(logits, labels, {}, gradient, workspace, stream);
    check_equal(gradient.slice(0, 1, 1).read_to_vec(), {kNan, kNan, kNan});
    check_throws([&] { workspace.check(); }, message);
  }
  BOOST_CHECK_NO_THROW(workspace.check());
}

DEVICE_TEST(bad_arguments_are_refused) {
  auto logits = upload(*this, {1, 3}, {1, 2, 3});
  const auto label = upload<int>(*this, {1}, {2});
  LossWorkspace workspace(pool, stream);
  for (const double smoothing : {-0.1, 1.1, double{kNan}}) {
    check_throws(
        [&] { cross_entropy(logits, label, workspace, stream, {.label_smoothing = smoothing}); },
        "label smoothing must be in [0, 1]");
  }
  check_throws([&] { cross_entropy(logits.transposed(), label, workspace, stream); },
               "the labels must have the shape [3], not [1]");
  check_throws([&] { cross_entropy(logits, logits, workspace, stream, {.ignore_index = 0}); },
               "an ignore index needs labels");
  check_throws(
      [&] { cross_entropy(logits, upload<std::uint8_t>(*this, {1}, {2}), workspace, stream); },
      "labels must be int32 or int64, not uint8");
  check_throws([&] { cross_entropy(logits, label, workspace, stream, {.class_weights = logits}); },
               "the class weights must have the shape [3], not [1, 3]");
  Tensor<int> count(pool, Shape(), stream);
  check_throws([&] { cross_entropy(logits, label, workspace, stream, {}, {.correct = count}); },
               "the count of correct rows must be int64, not int32");
  check_throws([&] { cross_entropy(logits.slice(1, 0, 0), label, workspace, stream); },
               "have no classes");
}

BOOST_AUTO_TEST_SUITE_END()
