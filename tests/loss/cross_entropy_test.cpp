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

/// Per row, from the definition: `-sum(t log softmax(z))`, and `softmax(z) sum(t) - t`.
Result reference(const std::vector<float>& logits, const std::vector<float>& targets,
                 std::size_t classes, double smoothing) {
  Result result;
  for (std::size_t start = 0; start < logits.size(); start += classes) {
    const auto row = std::span(logits).subspan(start, classes);
    const double most = std::ranges::max(row);
    std::vector<double> shares(classes);
    double sum = 0;
    for (std::size_t j = 0; j < classes; ++j) {
      sum += std::exp(row[j] - most);
      shares[j] =
          ((1 - smoothing) * targets[start + j]) + (smoothing / static_cast<double>(classes));
    }
    const double mass = std::accumulate(shares.begin(), shares.end(), 0.0);
    double& loss = result.losses.emplace_back(0);
    for (std::size_t j = 0; j < classes; ++j) {
      loss -= shares[j] * (row[j] - most - std::log(sum));
      result.gradient.push_back((std::exp(row[j] - most) / sum * mass) - shares[j]);
    }
  }
  return result;
}

/// Checks every form and reduction, and the gradient in place.
void check_forms(const OnDevice& on, const TensorIn& logits, const TensorIn& targets,
                 float smoothing, const Result& expected, const Where& where = Where::current()) {
  LossWorkspace workspace(on.pool, on.stream);
  Tensor<float> gradient(on.pool, logits.shape(), on.stream);
  const auto rows = static_cast<float>(expected.losses.size());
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

void check_row(const OnDevice& on, const std::vector<float>& logits, int label, float smoothing,
               const Result& expected, const Where& where = Where::current()) {
  check_forms(on, upload(on, {1, std::ssize(logits)}, logits), upload<int>(on, {1}, {label}),
              smoothing, expected, where);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(softmax_cross_entropy)

DEVICE_TEST(gives_the_known_values) {
  check_row(*this, {1, 2, 3}, 2, 0, {{0.407606}, {0.0900306, 0.2447285, -0.334759}});
  check_row(*this, {1, 2, 3}, 2, 0.1F, {{0.507606}, {0.0566972, 0.2113951, -0.2680924}});
}

DEVICE_TEST(huge_logits_lose_nothing) {
  check_row(*this, {1000, 0, -1000}, 2, 0, {{2000}, {1, 0, -1}});
  check_row(*this, {1e8, 1e8}, 0, 0, {{0.693147}, {-0.5, 0.5}});
}

DEVICE_TEST(minus_infinity_masks_a_class) {
  check_row(*this, {0, -kInf, 1}, 2, 0, {{0.313262}, {0.2689414, 0, -0.2689414}});
  check_row(*this, {0, -kInf, 1}, 1, 0, {{kInf}, {0.2689414, -1, 0.7310586}});
  check_row(*this, {0, -kInf, 1}, 2, 0.1F, {{kInf}, {0.2356081, -0.0333333, -0.2022748}});
}

DEVICE_TEST(nan_stays_in_its_row) {
  check_forms(*this, upload(*this, {3, 2}, {0, kNan, 0, 0, -kInf, -kInf}),
              upload<int>(*this, {3}, {0, 0, 0}), 0,
              {{kNan, 0.693147, kNan}, {kNan, kNan, -0.5, 0.5, kNan, kNan}});
}

DEVICE_TEST(a_long_row_keeps_its_small_terms) {
  std::vector<float> logits(131'072, -17);
  logits[0] = 0;
  LossWorkspace workspace(pool, stream);
  Loss loss = cross_entropy(upload(*this, {1, 131'072}, logits), upload<int>(*this, {1}, {0}),
                            workspace, stream);
  check_close(loss.read() / 0.00541159, 1);
}

// A GPU changes its kernel after 32 and after 2048 classes.
DEVICE_TEST(matches_the_reference_at_every_size) {
  const std::vector<Shape> shapes{{1, 1},     {5, 2},    {300'001, 3}, {257, 10},  {67, 32},
                                  {9000, 33}, {5, 2048}, {1100, 2049}, {2, 50'257}};
  for (const Shape& shape : shapes) {
    BOOST_TEST_INFO_SCOPE(shape);
    const std::int64_t rows = shape[0];
    const std::int64_t classes = shape[1];
    const auto logits = random_floats(shape.elements(), 1, -8, 8);
    const auto labels = random_labels(rows, classes, 2);
    std::vector<float> one_hot(logits.size());
    for (std::int64_t row = 0; row < rows; ++row) one_hot[(row * classes) + labels[row]] = 1;
    const auto soft = random_floats(logits.size(), 3, 0, 2 / static_cast<float>(classes));

    const auto on_device = upload(*this, shape, logits);
    for (const float smoothing : {0.0F, 0.2F}) {
      check_forms(*this, on_device, upload(*this, {rows}, labels), smoothing,
                  reference(logits, one_hot, classes, smoothing));
      check_forms(*this, on_device, upload(*this, shape, soft), smoothing,
                  reference(logits, soft, classes, smoothing));
    }
  }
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
  for (const float smoothing : {-0.1F, 1.1F, kNan}) {
    check_throws(
        [&] { cross_entropy(logits, label, workspace, stream, {.label_smoothing = smoothing}); },
        "label smoothing must be in [0, 1]");
  }
  check_throws([&] { cross_entropy(logits.transposed(), label, workspace, stream); },
               "the labels must have the shape [3], not [1]");
  check_throws(
      [&] {
        cross_entropy_with_gradient(logits.slice(1, 0, 2), label, logits.slice(1, 1, 2), workspace,
                                    stream);
      },
      "overlaps");
}

DEVICE_TEST(repeats_bit_for_bit_in_a_graph_without_waiting) {
  const auto logits = upload(*this, {5000, 100}, random_floats(500'000, 1));
  const auto labels = upload(*this, {5000}, random_labels(5000, 100, 2));
  LossWorkspace workspace(pool, stream);
  const float first = cross_entropy(logits, labels, workspace, stream).read();

  Tensor<float> result(pool, Shape(), stream);
  Graph graph = Graph::capture(stream, [&] {
    cast(cross_entropy(logits, labels, workspace, stream).view(), result, stream);
  });
  for (int run = 0; run < 10; ++run) {
    fill(result, 0, stream);
    graph.launch(stream);
    check_equal(result.read_to_vec(), {first});
  }
}

BOOST_AUTO_TEST_SUITE_END()
