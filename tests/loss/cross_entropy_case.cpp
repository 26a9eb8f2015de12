#include "cross_entropy_case.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>
#include <span>

#include <tenure/internal/fail.hpp>

#include "float_types.hpp"

namespace tenure::testing {
namespace {

using detail::working_type;

constexpr std::int64_t kIgnored = -100;
constexpr double kScale = 0.75;

struct Data {
  std::vector<double> logits;
  std::vector<double> targets;
  std::vector<double> weights;
  std::vector<double> upstream;
};

/// Gives some rows masks, a confident prediction, or a tie for the largest logit.
void make_awkward(std::span<double> logits, std::int64_t label, bool masks, Dice& dice) {
  const std::int64_t classes = std::ssize(logits);
  if (masks) {
    const std::int64_t first = dice.one_in(2) ? 0 : dice.below(classes);
    std::ranges::fill(logits.subspan(first, dice.below(classes - first + 1)),
                      -std::numeric_limits<double>::infinity());
    logits[label] = 1;
  }
  if (dice.one_in(2)) logits[label] = dice.one_in(2) ? 7 : 30;
  if (dice.one_in(4)) logits[dice.below(classes)] = 7;
}

Data random_data(const CrossEntropyCase& call) {
  Dice dice(call.seed);
  Data data{dice.numbers(call.rows * call.classes, -6, 6),
            {},
            call.has_weights ? dice.numbers(call.classes, 0.25, 2) : std::vector(call.classes, 1.0),
            dice.numbers(call.has_row_upstream ? call.rows : 1, -2, 2)};
  for (std::int64_t row = 0; row < call.rows; ++row) {
    // The ends of a row are where kernels treat elements singly.
    const std::int64_t inward =
        dice.below(dice.one_in(2) ? std::min(call.classes, 9L) : call.classes);
    const std::int64_t label = dice.one_in(2) ? inward : call.classes - 1 - inward;
    make_awkward(std::span(data.logits).subspan(row * call.classes, call.classes), label,
                 call.masks, dice);

    if (is_index(call.target_type)) {
      data.targets.push_back(
          static_cast<double>(call.ignores && dice.one_in(3) ? kIgnored : label));
      continue;
    }
    std::vector<double> shares =
        dice.numbers(call.classes, 0, 1 / static_cast<double>(call.classes));
    if (dice.one_in(3)) std::ranges::fill(shares, 0);
    shares[label] += 0.5;
    data.targets.insert(data.targets.end(), shares.begin(), shares.end());
  }
  return data;
}

struct Expected {
  Reference losses;
  Reference gradient;
  Reference log_softmax;
  Reference log_sum_exp;
  double correct = 0;
  double divisor = 0;
};

/// The loss is -sum(t log softmax(z)), and its gradient softmax(z) sum(t) - t.
void add_row(Expected& expected, const CrossEntropyCase& call, const Data& data, std::int64_t row) {
  const auto given = std::span(data.logits).subspan(row * call.classes, call.classes);
  std::vector<double> logits(call.classes);
  std::ranges::transform(given, logits.begin(), [&](double z) {
    return (call.soft_cap ? *call.soft_cap * std::tanh(z / *call.soft_cap) : z) / call.temperature;
  });
  const std::int64_t top = std::ranges::max_element(logits) - logits.begin();
  long double others = 0;
  for (std::int64_t j = 0; j < call.classes; ++j) {
    if (j != top) others += std::exp(logits[j] - logits[top]);
  }
  const double log_sum = std::log1p(static_cast<double>(others));
  expected.log_sum_exp.add(logits[top] + log_sum, std::abs(logits[top]) + log_sum);

  std::vector<double> targets(call.classes);
  const bool is_ignored = is_index(call.target_type) && data.targets[row] == kIgnored;
  if (!is_index(call.target_type)) {
    std::copy_n(&data.targets[row * call.classes], call.classes, targets.begin());
    expected.divisor += 1;
  } else if (!is_ignored) {
    targets[std::lround(data.targets[row])] = 1;
    expected.divisor += data.weights[std::lround(data.targets[row])];
  }
  if (!is_ignored && targets[top] == std::ranges::max(targets)) expected.correct += 1;
  for (std::int64_t j = 0; !is_ignored && j < call.classes; ++j) {
    targets[j] = data.weights[j] * (((1 - call.smoothing) * targets[j]) +
                                    (call.smoothing / static_cast<double>(call.classes)));
  }

  const auto mass = static_cast<double>(std::accumulate(targets.begin(), targets.end(), 0.0L));
  const double factor = kScale * data.upstream[call.has_row_upstream ? row : 0];
  const double log_sum_exp = logits[top] + log_sum;
  const double weight =
      is_index(call.target_type) && !is_ignored ? data.weights[std::lround(data.targets[row])] : 1;
  const double pull = is_ignored ? 0 : call.z_loss * weight * log_sum_exp;
  long double loss = pull * log_sum_exp;
  for (std::int64_t j = 0; j < call.classes; ++j) {
    const double log_share = (logits[j] - logits[top]) - log_sum;
    expected.log_softmax.add(log_share, log_share);
    if (targets[j] != 0) loss -= targets[j] * log_share;
    const double scale = factor / call.temperature;
    const double slope = call.soft_cap ? std::pow(std::cosh(given[j] / *call.soft_cap), -2) : 1;
    const double extra = 2 * pull * std::exp(log_share);
    if (targets[j] == mass) {  // However close to 0 this is, it must have all its digits.
      const double derivative = mass * std::expm1(log_share);
      expected.gradient.add(scale * slope * (derivative + extra),
                            scale * (std::abs(derivative) + std::abs(extra)));
    } else {
      const double share = mass * std::exp(log_share);
      expected.gradient.add(scale * slope * (share - targets[j] + extra),
                            scale * (share + targets[j] + std::abs(extra)));
    }
  }
  expected.losses.add(static_cast<double>(loss), static_cast<double>(loss));
}

Expected expected_of(const CrossEntropyCase& call, const Data& data) {
  Expected expected;
  for (std::int64_t row = 0; row < call.rows; ++row) add_row(expected, call, data, row);
  if (call.reduction != Reduction::none) expected.losses = expected.losses.total();
  if (call.reduction == Reduction::mean) {
    const double share = expected.divisor == 0 ? 0 : 1 / expected.divisor;
    expected.losses.scale(share);
    expected.gradient.scale(share);
  }
  return expected;
}

std::string describe(const CrossEntropyCase& call) {
  return detail::text(
      call.rows, " x ", call.classes, " ", call.type, ", targets ", call.target_type,
      ", reduction ", static_cast<int>(call.reduction), ", smoothing ", call.smoothing,
      call.ignores ? ", ignoring" : "", call.has_weights ? ", weighted" : "",
      call.masks ? ", masked" : "", call.has_row_upstream ? ", row upstream" : "",
      call.is_in_place ? ", in place" : "", call.has_extras ? ", extras" : "", ", layouts ",
      call.logit_layout, call.target_layout, call.output_layout, ", seed ", call.seed, ", z-loss ",
      call.z_loss, ", cap ", call.soft_cap.value_or(0), ", temperature ", call.temperature);
}

enum class Form : std::uint8_t { forward, backward, both };

class Checker {
 public:
  Checker(const OnDevice& on, const CrossEntropyCase& call, const Data& data)
      : on_(on),
        call_(call),
        shape_{call.rows, call.classes},
        working_(working_type(call.type)),
        logits_(on, call.type, shape_, call.logit_layout, data.logits),
        targets_(on, call.target_type, is_index(call.target_type) ? Shape{call.rows} : shape_,
                 call.target_layout, data.targets),
        weights_(on, working_, {call.classes}, call.target_layout, data.weights),
        upstream_(on, working_, {std::ssize(data.upstream)}, call.target_layout, data.upstream),
        stored_{logits_.values(), targets_.values(), weights_.values(), upstream_.values()},
        expected_(expected_of(call, stored_)) {}

  void check(Form form) const {
    BOOST_TEST_INFO_SCOPE("form " << static_cast<int>(form));
    const Array logits(on_, call_.type, shape_, call_.logit_layout, stored_.logits);
    const Array first_output(on_, call_.type, shape_, call_.output_layout);
    const Array& main_output = call_.is_in_place ? logits : first_output;
    std::optional<Array> second_output;
    if (call_.has_extras && form == Form::both) {
      second_output.emplace(on_, call_.type, shape_, call_.target_layout);
    }
    const Array& log_softmax = second_output ? *second_output : main_output;
    const Array log_sum_exp(on_, working_, {call_.rows}, call_.output_layout);
    const Array correct(on_, DType::int64, Shape());

    CrossEntropyOutputs outputs;
    if (call_.has_log_sum_exp) outputs.log_sum_exp = log_sum_exp.view();
    if (call_.has_extras) {
      outputs.log_softmax = log_softmax.view();
      outputs.correct = correct.view();
    }
    std::optional<Loss> loss = run(form, logits.view(), main_output.view(), outputs);

    if (!call_.is_in_place) BOOST_CHECK(logits.values() == stored_.logits);
    if (form != Form::forward) expected_.gradient.check(main_output, "the gradient");
    if (!loss) return;
    expected_.losses.check(loss->read_to_vec(), working_, "the loss");
    if (call_.has_log_sum_exp) expected_.log_sum_exp.check(log_sum_exp, "the log-sum-exp");
    if (call_.has_extras) {
      expected_.log_softmax.check(log_softmax, "the log-softmax");
      BOOST_CHECK_EQUAL(correct.values().front(), expected_.correct);
    }
  }

 private:
  [[nodiscard]] std::optional<Loss> run(Form form, const TensorIn& logits,
                                        const TensorOut& gradient,
                                        const CrossEntropyOutputs& outputs) const {
    LossWorkspace workspace(on_.pool, on_.stream);
    CrossEntropyOptions options{call_.reduction, call_.smoothing};
    options.z_loss = call_.z_loss;
    options.soft_cap = call_.soft_cap;
    options.temperature = call_.temperature;
    if (call_.ignores) options.ignore_index = kIgnored;
    if (call_.has_weights) options.class_weights = weights_.view();
    const Upstream upstream{upstream_.view(), kScale};
    if (form == Form::forward) {
      return cross_entropy(logits, targets_.view(), workspace, on_.stream, options, outputs);
    }
    if (form == Form::both) {
      return cross_entropy_with_gradient(logits, targets_.view(), upstream, gradient, workspace,
                                         on_.stream, options, outputs);
    }
    cross_entropy_backward(logits, targets_.view(), upstream, gradient, workspace, on_.stream,
                           options);
    workspace.check();
    return std::nullopt;
  }

  const OnDevice& on_;
  const CrossEntropyCase& call_;
  Shape shape_;
  DType working_;
  Array logits_;
  Array targets_;
  Array weights_;
  Array upstream_;
  Data stored_;
  Expected expected_;
};

}  // namespace

CrossEntropyCase with_random_options(CrossEntropyCase call, Dice& dice) {
  const DType target_types[] = {DType::int32, DType::int64, DType::int32,
                                DType::int64, call.type,    working_type(call.type)};
  call.target_type = target_types[dice.below(std::size(target_types))];
  call.reduction = static_cast<Reduction>(dice.below(3));
  call.smoothing = dice.one_in(2) ? 0 : dice.one_in(8) ? 1 : 0.125;
  call.ignores = is_index(call.target_type) && dice.one_in(2);
  call.has_weights = dice.one_in(3);
  call.masks = dice.one_in(4);
  call.has_row_upstream = dice.one_in(2);
  call.is_in_place = dice.one_in(3);
  call.has_extras = dice.one_in(3);
  call.has_log_sum_exp = dice.one_in(2);
  call.logit_layout = dice.layout();
  call.target_layout = dice.layout();
  call.output_layout = dice.one_in(2) ? call.logit_layout : dice.layout();
  call.seed = static_cast<unsigned>(dice.below(1'000'000));
  Dice more(call.seed + 1);
  if (more.one_in(5)) call.z_loss = 0.01;
  if (more.one_in(8)) call.soft_cap = 8;
  if (more.one_in(8)) call.temperature = 2;
  return call;
}

void check_case(const OnDevice& on, const CrossEntropyCase& call) {
  BOOST_TEST_INFO_SCOPE(describe(call));
  const Checker checker(on, call, random_data(call));
  for (const Form form : {Form::forward, Form::backward, Form::both}) checker.check(form);
}

}  // namespace tenure::testing
