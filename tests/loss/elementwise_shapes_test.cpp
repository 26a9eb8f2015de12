#include <algorithm>
#include <cmath>
#include <optional>

#include "array.hpp"
#include "float_types.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

enum class Kind : std::uint8_t { mse, huber, bce, weighted_bce, identity };

constexpr double kDelta = 1.5;
constexpr double kPositiveWeight = 3;
constexpr double kScale = -0.5;

struct Term {
  double loss;
  double derivative;
  double derivative_magnitude;
};

Term definition(Kind kind, double x, double y, double weight) {
  const double error = x - y;
  if (kind == Kind::identity) return {x, 1, 1};
  if (kind == Kind::mse) return {error * error, 2 * error, error};
  if (kind == Kind::huber) {
    return {
        std::abs(error) <= kDelta ? error * error / 2 : kDelta * (std::abs(error) - (kDelta / 2)),
        std::clamp(error, -kDelta, kDelta), error};
  }
  const double positive = kind == Kind::bce ? y : kPositiveWeight * weight * y;
  const double up = (1 - y) / (1 + std::exp(-x));
  const double down = positive / (1 + std::exp(x));
  return {(positive * std::log1p(std::exp(-x))) + ((1 - y) * std::log1p(std::exp(x))), up - down,
          up + down};
}

/// One loss on seeded data, with seeded options and layouts.
class RandomCall {
 public:
  RandomCall(const OnDevice& on, Dice& dice, Kind kind, DType type, const Shape& shape)
      : on_(on),
        dice_(dice),
        kind_(kind),
        shape_(shape),
        working_(detail::working_type(type)),
        reduction_(
            static_cast<Reduction>(kind == Kind::identity ? 1 + dice.below(2) : dice.below(3))),
        common_(dice.one_in(2) ? std::optional(Layout{.offset = dice.below(9)}) : std::nullopt),
        predictions_(on, type, shape, layout(), dice.numbers(shape.elements(), -9, 9)),
        targets_(on, dice.one_in(2) ? type : working_, shape, layout(), random_targets()),
        weights_(on, working_, {columns()}, layout(), dice.numbers(columns(), 0, 2)),
        upstream_(random_upstream(dice.one_in(2) ? shape : Shape())),
        workspace_(on.pool, on.stream) {}

  void check() {
    const std::vector<double> x = predictions_.values();
    const std::vector<double> y = targets_.values();
    const std::vector<double> weights = weights_.values();
    const std::vector<double> upstream = upstream_.values();
    Reference losses;
    Reference gradient;
    for (std::size_t i = 0; i < x.size(); ++i) {
      const Term term = definition(kind_, x[i], y[i], weights[i % weights.size()]);
      const double factor = kScale * upstream[i % upstream.size()];
      losses.add(term.loss, term.loss);
      gradient.add(factor * term.derivative, factor * term.derivative_magnitude);
    }
    // `sum` and `mean` accumulate in double, so cancellation costs a float result next to nothing.
    const bool has_wider_sum = kind_ == Kind::identity && working_ == DType::float32;
    if (reduction_ != Reduction::none) losses = losses.total(has_wider_sum ? 1e-6 : 1);
    if (reduction_ == Reduction::mean) {
      losses.scale(1 / static_cast<double>(x.size()));
      gradient.scale(1 / static_cast<double>(x.size()));
    }

    losses.check(forward().read_to_vec(), working_, "the loss");
    const Array output(on_, predictions_.view().dtype(), shape_, layout());
    backward(output.view());
    gradient.check(output, "the gradient");
    BOOST_CHECK(predictions_.values() == x);

    const Array result(on_, working_, reduction_ == Reduction::none ? shape_ : Shape(), layout());
    both(predictions_.view(), {result.view()});
    losses.check(result, "the loss beside the gradient");
    gradient.check(predictions_, "the gradient in place");
  }

 private:
  Layout layout() { return common_ ? *common_ : dice_.layout(); }
  [[nodiscard]] std::int64_t columns() const { return shape_.extents().back(); }

  std::vector<double> random_targets() {
    std::vector<double> targets = dice_.numbers(shape_.elements(), -0.5, 1.5);
    for (double& target : targets) target = std::clamp(target, 0.0, 1.0);
    return targets;
  }
  Array random_upstream(const Shape& shape) {
    return {on_, working_, shape, layout(), dice_.numbers(shape.elements(), -2, 2)};
  }

  [[nodiscard]] BceOptions bce_options() const {
    if (kind_ == Kind::bce) return {reduction_};
    return {reduction_, kPositiveWeight, weights_.view()};
  }

  Loss forward() {
    const TensorIn& x = predictions_.view();
    const TensorIn& y = targets_.view();
    const Stream& stream = on_.stream;
    if (kind_ == Kind::mse) return mse(x, y, workspace_, stream, {reduction_});
    if (kind_ == Kind::huber) return huber(x, y, workspace_, stream, {reduction_, kDelta});
    if (kind_ != Kind::identity) return bce_with_logits(x, y, workspace_, stream, bce_options());
    return reduction_ == Reduction::sum ? sum(x, workspace_, stream) : mean(x, workspace_, stream);
  }

  void backward(const TensorOut& out) {
    const TensorIn& x = predictions_.view();
    const TensorIn& y = targets_.view();
    const Upstream up{upstream_.view(), kScale};
    const Stream& stream = on_.stream;
    if (kind_ == Kind::mse) {
      mse_backward(x, y, up, out, workspace_, stream, {reduction_});
    } else if (kind_ == Kind::huber) {
      huber_backward(x, y, up, out, workspace_, stream, {reduction_, kDelta});
    } else if (kind_ != Kind::identity) {
      bce_with_logits_backward(x, y, up, out, workspace_, stream, bce_options());
    } else {
      (reduction_ == Reduction::sum ? sum_backward : mean_backward)(up, out, workspace_, stream);
    }
  }

  void both(const TensorOut& x, const LossOutputs& outputs) {
    const TensorIn& y = targets_.view();
    const Upstream up{upstream_.view(), kScale};
    const Stream& stream = on_.stream;
    if (kind_ == Kind::mse) {
      mse_with_gradient(x, y, up, x, workspace_, stream, {reduction_}, outputs);
    } else if (kind_ == Kind::huber) {
      huber_with_gradient(x, y, up, x, workspace_, stream, {reduction_, kDelta}, outputs);
    } else if (kind_ != Kind::identity) {
      bce_with_logits_with_gradient(x, y, up, x, workspace_, stream, bce_options(), outputs);
    } else if (reduction_ == Reduction::sum) {
      sum_with_gradient(x, up, x, workspace_, stream, outputs);
    } else {
      mean_with_gradient(x, up, x, workspace_, stream, outputs);
    }
  }

  const OnDevice& on_;
  Dice& dice_;
  Kind kind_;
  Shape shape_;
  DType working_;
  Reduction reduction_;
  /// If there is one, every operand has it.
  std::optional<Layout> common_;
  Array predictions_;
  Array targets_;
  Array weights_;
  Array upstream_;
  LossWorkspace workspace_;
};

void check_random_call(const OnDevice& on, Dice& dice, const Shape& shape) {
  const auto kind = static_cast<Kind>(dice.below(5));
  const DType type = kFloatTypes[dice.below(4)];
  BOOST_TEST_INFO_SCOPE("kind " << static_cast<int>(kind) << ", " << type << " " << shape);
  RandomCall(on, dice, kind, type, shape).check();
}

}  // namespace

BOOST_AUTO_TEST_SUITE(elementwise_shapes)

DEVICE_TEST(random_calls_match_the_definitions) {
  Dice dice(1);
  for (int round = 0; round < 600; ++round) {
    std::vector<std::int64_t> extents(1 + dice.below(4));
    std::int64_t room = 50'000;
    for (std::int64_t& extent : extents | std::views::reverse) {
      extent = dice.up_to(room);
      room /= extent;
    }
    check_random_call(*this, dice, Shape(extents));
  }
}

// Packs, warps, segments and tiles all have such lengths.
DEVICE_TEST(lengths_around_each_power_of_two_match_them_too) {
  Dice dice(2);
  for (std::int64_t power = 2; power <= 1 << 14; power *= 2) {
    for (int round = 0; round < 24; ++round) {
      check_random_call(*this, dice, {1 + (round % 2), power - 1 + (round % 3)});
    }
  }
}

GPU_TEST(huge_arrays_are_done_to_their_last_element) {
  constexpr std::int64_t kRows = (std::int64_t{1} << 20) + 1;
  Tensor<Half> values(pool, {kRows, 2050}, stream);
  LossWorkspace workspace(pool, stream);
  for (const auto& view : {values.view(), values.slice(1, 1, 2049)}) {
    fill(values, Half(1), stream);
    const auto count = static_cast<double>(view.size());
    check_close(sum_with_gradient(view, {.scale = 3}, view, workspace, stream).read(), count, 1e-7);
    BOOST_CHECK_EQUAL(mean(view, workspace, stream).read(), 3);
    check_equal(view.slice(0, kRows - 1, 1).slice(1, view.shape()[1] - 2, 2).read_to_vec(), {3, 3});
  }
}

BOOST_AUTO_TEST_SUITE_END()
