#include "linear_case.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace tenure::testing {
namespace {

/// Bfloat16 and half both hold these.
std::vector<double> short_numbers(Dice& dice, std::int64_t count, double bound) {
  std::vector<double> all = dice.numbers(count, -1, 1);
  for (double& number : all)
    number = std::round(number * 128) / 128 * std::exp2(std::round(std::log2(bound)));
  return all;
}

double entry_or(const std::vector<double>& values, std::int64_t index, double otherwise) {
  return values.empty() ? otherwise : values[index];
}

class RowDefinition {
 public:
  RowDefinition(const LinearCase& call, std::int64_t row)
      : call_(call), row_(row), label_(std::llround(call.labels[row])) {
    const auto x = std::span(call.hidden).subspan(row * call.width, call.width);
    for (std::int64_t j = 0; j < call.classes; ++j) {
      const double z = std::inner_product(x.begin(), x.end(), &call.weights[j * call.width],
                                          entry_or(call.bias, j, 0));
      const double cap = call.options.soft_cap.value_or(0);
      log_shares_.push_back((cap == 0 ? z : cap * std::tanh(z / cap)) / call.options.temperature);
      slopes_.push_back((cap == 0 ? 1 : std::pow(std::cosh(z / cap), -2)) /
                        call.options.temperature);
    }
    const double top = std::ranges::max(log_shares_);
    long double sum = 0;
    for (const double logit : log_shares_) sum += std::exp(static_cast<long double>(logit - top));
    const auto log_sum = static_cast<double>(std::log(sum));
    log_sum_exp_ = top + log_sum;
    for (double& logit : log_shares_) {
      logit = (logit - top) - log_sum;
      if (std::isfinite(logit)) entropy_ -= logit * std::exp(logit);
    }
  }

  /// `factor` multiplies the gradient of the row's loss.
  void add_to(LinearResults& all, double factor) const {
    const double pull =
        call_.options.z_loss * entry_or(call_.class_weights, label_, 1) * log_sum_exp_;
    double mass = 0;
    double& loss = all["loss"][row_] = pull * log_sum_exp_;
    for (std::int64_t j = 0; j < call_.classes; ++j) {
      mass += target(j);
      if (target(j) != 0) loss -= target(j) * log_shares_[j];
    }
    all["log_probabilities"][row_] = log_shares_[label_];
    all["entropy"][row_] = entropy_;
    all["log_sum_exp"][row_] = log_sum_exp_;
    all["correct"][0] +=
        std::ranges::max_element(log_shares_) - log_shares_.begin() == label_ ? 1 : 0;

    double* of_hidden = &all["hidden"][row_ * call_.width];
    double* of_weights = all["weights"].data();
    double* of_bias = all["bias"].data();
    for (std::int64_t j = 0; j < call_.classes; ++j) {
      const double share = std::exp(log_shares_[j]);
      const double slope =
          slopes_[j] *
          ((factor * ((share * (mass + (2 * pull))) - target(j))) +
           (entry_or(call_.log_probability_upstream, row_, 0) * ((j == label_ ? 1 : 0) - share)) -
           (share == 0
                ? 0
                : entry_or(call_.entropy_upstream, row_, 0) * share * (log_shares_[j] + entropy_)));
      of_bias[j] += slope;
      for (std::int64_t k = 0; k < call_.width; ++k) {
        of_hidden[k] += slope * call_.weights[(j * call_.width) + k];
        of_weights[(j * call_.width) + k] += slope * call_.hidden[(row_ * call_.width) + k];
      }
    }
  }

 private:
  [[nodiscard]] double target(std::int64_t j) const {
    const double smoothing = call_.options.label_smoothing;
    return entry_or(call_.class_weights, j, 1) *
           ((j == label_ ? 1 - smoothing : 0) + (smoothing / static_cast<double>(call_.classes)));
  }

  const LinearCase& call_;
  std::int64_t row_;
  std::int64_t label_;
  std::vector<double> log_shares_;
  std::vector<double> slopes_;
  double log_sum_exp_ = 0;
  double entropy_ = 0;
};

}  // namespace

LinearCase::LinearCase(std::int64_t with_rows, std::int64_t with_width, std::int64_t with_classes,
                       DType with_type, Dice& dice)
    : rows(with_rows),
      width(with_width),
      classes(with_classes),
      type(with_type),
      hidden(short_numbers(dice, rows * width, 2)),
      weights(short_numbers(dice, classes * width, 2 / std::sqrt(width))),
      labels(rows) {
  for (double& label : labels) label = static_cast<double>(dice.below(classes));
}

void LinearCase::choose_options(Dice& dice) {
  options.reduction = static_cast<Reduction>(dice.below(3));
  if (dice.one_in(2)) bias = short_numbers(dice, classes, 1);
  if (dice.one_in(3)) class_weights = dice.numbers(classes, 0.25, 2);
  if (dice.one_in(3)) row_upstream = dice.numbers(rows, -2, 2);
  if (dice.one_in(3)) log_probability_upstream = dice.numbers(rows, -1, 1);
  if (dice.one_in(4)) entropy_upstream = dice.numbers(rows, -1, 1);
  if (dice.one_in(3)) options.label_smoothing = 0.125;
  if (dice.one_in(3)) options.z_loss = 0.03;
  if (dice.one_in(4)) options.soft_cap = 3;
  if (dice.one_in(3)) options.temperature = 0.7;
  if (dice.one_in(2)) options.ignore_index = kIgnored;
  for (double& label : labels) label = options.ignore_index && dice.one_in(3) ? kIgnored : label;
  scale = dice.one_in(2) ? 1 : -0.75;
  earlier = dice.one_in(3) ? 0x1p-12 : 0;
  has_float_gradients = dice.one_in(3);
  has_extras = dice.one_in(3);
  is_backward_alone = dice.one_in(5);
  for (const char* name : {"hidden", "weights", "bias"}) {
    if (dice.one_in(4)) frozen.emplace_back(name);
  }
  hidden_layout = dice.layout();
  weights_layout = dice.layout();
  gradient_layout = dice.layout();
}

LinearResults LinearCase::expected() const {
  LinearResults all{{"correct", {0}},
                    {"hidden", std::vector<double>(hidden.size())},
                    {"weights", std::vector(weights.size(), earlier)},
                    {"bias", std::vector(classes, earlier)}};
  for (const char* name : {"loss", "log_probabilities", "entropy", "log_sum_exp"})
    all[name].resize(rows);
  double divisor = 0;
  for (const double label : labels)
    divisor += label == kIgnored ? 0 : entry_or(class_weights, std::llround(label), 1);
  if (options.reduction != Reduction::mean || divisor == 0) divisor = 1;
  for (std::int64_t row = 0; row < rows; ++row) {
    if (labels[row] != kIgnored)
      RowDefinition(*this, row).add_to(all, scale * entry_or(row_upstream, row, 1) / divisor);
  }
  if (options.reduction != Reduction::none)
    all["loss"] = {std::reduce(all["loss"].begin(), all["loss"].end()) / divisor};
  return all;
}

LinearResults LinearCase::run(const OnDevice& on) const {
  std::int64_t first = 0;
  std::int64_t own = classes;
  if (const auto& split = options.split) {
    first =
        std::reduce(split->classes.begin(), split->classes.begin() + split->communicator->rank());
    own = split->classes[split->communicator->rank()];
  }
  const auto given = [&](const std::vector<double>& values, DType as = DType::float32) {
    return values.empty() ? std::nullopt
                          : std::optional<TensorIn>(
                                Array(on, as, {std::ssize(values)}, hidden_layout, values).view());
  };
  LinearCrossEntropyOptions all = options;
  if (const auto whole = given(bias, has_extras ? type : DType::float32))
    all.bias = whole->slice(0, first, own);
  all.class_weights = given(class_weights);

  std::map<std::string, Array> arrays;
  const auto result = [&](const std::string& name, DType as, const Shape& shape, double start = 0) {
    if (std::ranges::count(frozen, name) > 0) return std::optional<TensorOut>();
    const std::vector values(start == 0 ? 0 : shape.elements(), start);
    return std::optional(
        arrays.try_emplace(name, on, as, shape, gradient_layout, values).first->second.view());
  };
  const DType gradient_type = has_float_gradients ? DType::float32 : type;
  const LinearGradients gradients{result("hidden", gradient_type, {rows, width}),
                                  result("weights", gradient_type, {own, width}, earlier),
                                  result("bias", gradient_type, {own}, earlier), earlier != 0};
  LinearCrossEntropyOutputs outputs;
  if (!is_backward_alone)
    outputs.log_probabilities = result("log_probabilities", DType::float32, {rows});
  if (!is_backward_alone && has_extras) {
    outputs.entropy = result("entropy", DType::float32, {rows});
    outputs.log_sum_exp = result("log_sum_exp", DType::float32, {rows});
    outputs.correct = result("correct", DType::int64, {1});
  }

  const Array x(on, type, {rows, width}, hidden_layout, hidden);
  const TensorIn w =
      Array(on, type, {classes, width}, weights_layout, weights).view().slice(0, first, own);
  const Array y(on, has_extras ? DType::int32 : DType::int64, {rows}, weights_layout, labels);
  const LinearUpstream upstream{
      {given(row_upstream), scale}, given(log_probability_upstream), given(entropy_upstream)};
  const MemoryPool scratch(on.device);
  LossWorkspace workspace(scratch, on.stream);
  const std::size_t before = scratch.stats().peak_bytes;
  LinearResults found;
  if (is_backward_alone) {
    linear_cross_entropy_backward(x.view(), w, y.view(), upstream, gradients, workspace, on.stream,
                                  all);
  } else {
    outputs.loss =
        result("loss", DType::float32, {options.reduction == Reduction::none ? rows : 1});
    linear_cross_entropy_with_gradient(x.view(), w, y.view(), upstream, gradients, workspace,
                                       on.stream, all, outputs);
  }
  found["scratch"] = {static_cast<double>(scratch.stats().peak_bytes - before)};
  workspace.check();
  for (const auto& [name, array] : arrays) found[name] = array.values();
  if (!options.split) {  // Boost.Test is for one thread.
    for (const auto& [name, array] : arrays) array.check_surroundings();
  }
  return found;
}

std::size_t LinearCase::least_scratch(const OnDevice& on) const {
  LinearCase starved = *this;
  starved.options.scratch_limit = 0;
  try {
    std::ignore = starved.run(on);
  } catch (const InvalidArgument& error) {
    const std::string message = error.what();
    return std::stoull(message.substr(message.rfind(' ')));
  }
  throw std::logic_error("a call needs no scratch");
}

void LinearCase::check(const LinearResults& actual, const LinearResults& wanted) const {
  const double tolerance = type == DType::float32 ? 1e-5 : type == DType::float16 ? 2e-3 : 1.5e-2;
  for (const auto& [name, values] : actual) {
    BOOST_TEST_INFO_SCOPE(name);
    if (name == "scratch") {
      BOOST_CHECK_LE(values[0], static_cast<double>(options.scratch_limit));
    } else if (name == "correct") {  // Rounding may decide a near tie.
      BOOST_CHECK_LE(std::abs(values[0] - wanted.at(name)[0]), type == DType::float32 ? 0 : 1);
    } else if (std::ranges::count(wanted.at(name), 0) == std::ssize(values)) {
      check_equal(values, wanted.at(name));
    } else {
      BOOST_CHECK_LT(relative_error(values, wanted.at(name)), tolerance);
    }
  }
}

}  // namespace tenure::testing
