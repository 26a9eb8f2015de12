#include "scores.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "auc.hpp"

namespace trainer {
namespace {

using namespace tenure;

void score_regression(Scores& scores, std::span<const float> outputs, const Examples& examples) {
  const auto& targets = get<HostMatrix>(examples.targets());
  const bool is_log = examples.has_log_target();
  const auto value = [&](double x) { return is_log ? examples.restored(x) : x; };
  double all_errors = 0;
  double all_squares = 0;
  scores.r_squared = 0;
  for (std::int64_t column = 0; column < targets.columns; ++column) {
    const auto down_column = [&](const auto& term) {
      double total = 0;
      for (std::size_t at = column; at < outputs.size(); at += targets.columns) {
        total += term(value(targets.values[at]), value(outputs[at]));
      }
      return total;
    };
    const double mean =
        down_column([](double truth, double) { return truth; }) / static_cast<double>(targets.rows);
    const double squares =
        down_column([mean](double truth, double) { return (truth - mean) * (truth - mean); });
    const double errors = down_column(
        [](double truth, double answer) { return (truth - answer) * (truth - answer); });
    if (squares == 0) scores.r_squared.reset();
    if (scores.r_squared) *scores.r_squared += 1 - (errors / squares);
    all_errors += errors;
    all_squares += squares;
  }
  const auto count = static_cast<double>(outputs.size());
  if (scores.r_squared) *scores.r_squared /= static_cast<double>(targets.columns);
  scores.rmse = std::sqrt(is_log ? all_errors / count : scores.evaluation.loss);
  scores.baseline_rmse =
      std::sqrt((is_log ? all_squares : examples.in_target_units(all_squares)) / count);
}

std::optional<double> ratio(std::int64_t part, std::int64_t whole) {
  if (whole == 0) return std::nullopt;
  return static_cast<double>(part) / static_cast<double>(whole);
}

Labels classes_in(std::span<const float> outputs, std::int64_t width, LossKind loss) {
  Labels classes(outputs.size() / width);
  for (std::size_t row = 0; row < classes.size(); ++row) {
    classes[row] = class_of(outputs.subspan(row * width, width), loss);
  }
  return classes;
}

void score_classes(Scores& scores, std::span<const float> outputs, const Labels& truths,
                   LossKind loss, bool per_class) {
  const std::int64_t rows = std::ssize(truths);
  const std::int64_t width = std::ssize(outputs) / rows;
  const Labels answers = classes_in(outputs, width, loss);
  const std::size_t classes = std::max<std::int64_t>(width, 2);
  Labels present(classes);
  Labels answered(classes);
  Labels right(classes);
  for (std::int64_t row = 0; row < rows; ++row) {
    ++answered[answers[row]];
    if (truths[row] < 0) continue;
    ++scores.confusion[{truths[row], answers[row]}];
    ++present[truths[row]];
    right[truths[row]] += truths[row] == answers[row] ? 1 : 0;
  }
  scores.unknown_class_rows = std::ranges::count(truths, -1);
  if (scores.unknown_class_rows > 0) {
    scores.evaluation.accuracy = ratio(std::reduce(right.begin(), right.end()), rows);
  }
  scores.commonest_class = std::ranges::max_element(present) - present.begin();
  scores.baseline_accuracy = ratio(present[scores.commonest_class], rows);
  if (!per_class || classes > 1000) return;

  double sum = 0;
  double count = 0;
  for (std::size_t label = 0; const auto area : areas_under_roc(outputs, truths, loss)) {
    scores.per_class.push_back({present[label], ratio(right[label], answered[label]),
                                ratio(right[label], present[label]), area});
    sum += area.value_or(0);
    count += area ? 1 : 0;
    ++label;
  }
  if (count > 0) scores.auc = sum / count;
}

}  // namespace

std::vector<float> outputs_of(const Model& model, const InputRows& inputs, Device device) {
  constexpr std::int64_t kNumbersInChunk = 1 << 22;
  const std::int64_t widest = std::max(inputs.features(), model.outputs());
  const std::int64_t chunk =
      model.fixed_batch_size().value_or(std::max<std::int64_t>(kNumbersInChunk / widest, 1));
  Session session(model, device);
  std::vector<float> outputs;
  std::vector<float> values;
  for (std::int64_t first = 0; first < inputs.rows(); first += chunk) {
    const Shape shape{std::min(chunk, inputs.rows() - first), inputs.features()};
    values.resize(shape.elements());
    inputs.expand(first, values);
    const std::vector<float> some =
        session.forward(Tensor<float>::from_values(session.pool(), shape, values, session.stream()))
            .read_to_vec();
    outputs.insert(outputs.end(), some.begin(), some.end());
  }
  return outputs;
}

std::vector<std::string> class_names(const Model& model, const std::optional<Encoding>& encoding) {
  if (encoding && !encoding->target.value().is_number()) return encoding->target.value().labels;
  std::vector<std::string> numbers(std::max<std::int64_t>(model.outputs(), 2));
  for (std::size_t label = 0; label < numbers.size(); ++label)
    numbers[label] = std::to_string(label);
  return numbers;
}

Scores score(const Model& model, const Examples& examples, LossKind loss, Device device,
             bool per_class) {
  Session session(model, device, {.objective = objective_of(loss)});
  Scores scores{session.evaluate(examples.dataset_for(session, Weighting::even))};
  scores.evaluation.loss = examples.in_target_units(scores.evaluation.loss);
  const bool classifies = scores.evaluation.accuracy.has_value();
  if (!classifies && loss != LossKind::mse) return scores;

  const std::vector<float> outputs = outputs_of(model, examples.inputs(), device);
  if (!classifies) {
    score_regression(scores, outputs, examples);
  } else if (const auto* shares = std::get_if<HostMatrix>(&examples.targets())) {
    score_classes(scores, outputs, classes_in(shares->values, model.outputs(), loss), loss,
                  per_class);
  } else {
    score_classes(scores, outputs, get<Labels>(examples.targets()), loss, per_class);
  }
  return scores;
}

}  // namespace trainer
