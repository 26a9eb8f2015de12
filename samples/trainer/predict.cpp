#include <algorithm>
#include <cmath>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "commands.hpp"
#include "examples.hpp"

namespace trainer {
namespace {

using Row = std::span<float>;

double sigmoid(double logit) { return 1 / (1 + std::exp(-logit)); }

void print_class(Row outputs, LossKind loss) {
  const auto best = std::ranges::max_element(outputs);
  std::ptrdiff_t label = best - outputs.begin();
  if (outputs.size() == 1) label = *best > (loss == LossKind::mse ? 0.5F : 0.0F) ? 1 : 0;
  if (loss == LossKind::mse) {
    fmt::print("{}\n", label);
    return;
  }

  double probability = sigmoid(outputs.size() == 1 ? std::abs(*best) : *best);
  if (loss == LossKind::cross_entropy) {
    double sum = 0;
    for (const double logit : outputs) sum += std::exp(logit - *best);
    probability = 1 / sum;
  }
  fmt::print("{},{:.6g}\n", label, probability);
}

void print_header(const Task& task, std::int64_t outputs) {
  if (task.classifies) {
    fmt::print("class{}\n", task.loss == LossKind::mse ? "" : ",probability");
    return;
  }
  for (std::int64_t column = 0; column < outputs; ++column) {
    fmt::print("{}_{}{}", task.loss == LossKind::bce ? "probability" : "output", column,
               column + 1 < outputs ? ',' : '\n');
  }
}

void print_row(const Task& task, Row outputs) {
  if (task.classifies) {
    print_class(outputs, task.loss);
    return;
  }
  if (task.loss == LossKind::bce) {
    for (float& output : outputs) output = static_cast<float>(sigmoid(output));
  }
  fmt::print("{:.9g}\n", fmt::join(outputs, ","));
}

std::vector<float> outputs_of(const tenure::Model& model, const tenure::HostMatrix& inputs,
                              tenure::Device device) {
  tenure::Session session(model, device);
  const tenure::Tensor<float> all = upload(inputs, session);
  const auto batch = model.fixed_batch_size();
  if (!batch) return session.forward(all).read_to_vec();

  std::vector<float> outputs;
  for (std::int64_t first = 0; first < inputs.rows; first += *batch) {
    const std::vector<float> some = session.forward(all.slice(0, first, *batch)).read_to_vec();
    outputs.insert(outputs.end(), some.begin(), some.end());
  }
  return outputs;
}

}  // namespace

void predict(const PredictFlags& flags, tenure::Device device) {
  const tenure::Model model = tenure::load_model(flags.model);
  std::error_code absent;
  const std::filesystem::path file = std::filesystem::is_directory(flags.data, absent)
                                         ? set_to_apply(tenure::find_mnist(flags.data)).inputs
                                         : flags.data;
  const tenure::HostMatrix inputs = tenure::read_inputs(file);
  require_inputs_fit(inputs, file, model);

  std::vector<float> outputs = outputs_of(model, inputs, device);
  const std::int64_t width = model.outputs();

  constexpr Task kPlainOutputs{LossKind::mse, false};
  const Task task = flags.raw ? kPlainOutputs : Task::of(model).value_or(kPlainOutputs);
  const auto bad = std::ranges::find_if(outputs, [](float x) { return !std::isfinite(x); });
  if (task.classifies && bad != outputs.end()) {
    throw tenure::Error(fmt::format("{}: row {} has no class, as the model's output for it is {}",
                                    file.string(), (bad - outputs.begin()) / width, *bad));
  }
  if (!flags.raw) print_header(task, width);
  for (std::int64_t row = 0; row < std::ssize(outputs) / width; ++row) {
    print_row(task, Row(outputs).subspan(row * width, width));
  }
}

}  // namespace trainer
