#include "scores.hpp"

#include <algorithm>
#include <cmath>

namespace trainer {
namespace {

using namespace tenure;

std::optional<double> r_squared_of(std::span<const float> outputs, const HostMatrix& targets) {
  double sum = 0;
  for (std::int64_t column = 0; column < targets.columns; ++column) {
    const auto down_column = [&](const auto& term) {
      double total = 0;
      for (std::size_t at = column; at < outputs.size(); at += targets.columns) {
        total += term(double{targets.values[at]}, double{outputs[at]});
      }
      return total;
    };
    const double mean =
        down_column([](double truth, double) { return truth; }) / static_cast<double>(targets.rows);
    const double total_squares =
        down_column([mean](double truth, double) { return (truth - mean) * (truth - mean); });
    if (total_squares == 0) return std::nullopt;
    sum += 1 - (down_column([](double truth, double prediction) {
                  return (truth - prediction) * (truth - prediction);
                }) /
                total_squares);
  }
  return sum / static_cast<double>(targets.columns);
}

}  // namespace

std::vector<float> outputs_of(const Model& model, const HostMatrix& inputs, Device device) {
  constexpr std::int64_t kNumbersInChunk = 1 << 24;
  const std::int64_t widest = std::max(inputs.columns, model.outputs());
  const std::int64_t chunk =
      model.fixed_batch_size().value_or(std::max<std::int64_t>(kNumbersInChunk / widest, 1));
  Session session(model, device);
  std::vector<float> outputs;
  for (std::int64_t first = 0; first < inputs.rows; first += chunk) {
    const Shape shape{std::min(chunk, inputs.rows - first), inputs.columns};
    const auto values = std::span(inputs.values).subspan(first * inputs.columns, shape.elements());
    const std::vector<float> some =
        session.forward(Tensor<float>::from_values(session.pool(), shape, values, session.stream()))
            .read_to_vec();
    outputs.insert(outputs.end(), some.begin(), some.end());
  }
  return outputs;
}

Scores score(const Model& model, const Examples& examples, LossKind loss, Device device) {
  Session session(model, device, {.objective = objective_of(loss)});
  Scores scores{session.evaluate(examples.dataset_for(session))};
  scores.evaluation.loss = examples.in_target_units(scores.evaluation.loss);
  const bool classifies = scores.evaluation.accuracy.has_value();
  if (!classifies && loss != LossKind::mse) return scores;

  const std::vector<float> outputs = outputs_of(model, examples.inputs(), device);
  const auto* const labels = std::get_if<Labels>(&examples.targets());
  const auto* const rows = std::get_if<HostMatrix>(&examples.targets());
  if (!classifies) {
    scores.rmse = std::sqrt(scores.evaluation.loss);
    scores.r_squared = r_squared_of(outputs, *rows);
    return scores;
  }
  const std::int64_t width = model.outputs();
  for (std::int64_t row = 0; row < std::ssize(outputs) / width; ++row) {
    const auto own = [&](const std::vector<float>& all) {
      return class_of(std::span(all).subspan(row * width, width), loss);
    };
    ++scores.confusion[{labels != nullptr ? (*labels)[row] : own(rows->values), own(outputs)}];
  }
  return scores;
}

}  // namespace trainer
