// Times Tenure's training step, or its inference, for bench/run.
//
// usage: steps CASE..., where each is a StepCase of cases.py as JSON
#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>

#include <nlohmann/json.hpp>

#include <tenure/loss.hpp>
#include <tenure/nn.hpp>

#include "timing.hpp"

namespace {

using namespace tenure;
using Json = nlohmann::json;

Dataset random_data(const Session& session, const Model& model, std::int64_t rows,
                    bool has_labels) {
  Tensor<float> inputs(session.pool(), {rows, model.inputs()}, session.stream());
  fill_random(inputs, Uniform{}, session.stream());
  Tensor<float> draws(session.pool(), has_labels ? Shape{rows} : Shape{rows, model.outputs()},
                      session.stream());
  // With half of the classes unused, there is something to learn from any number of rows.
  const double high = has_labels ? static_cast<double>(model.outputs()) / 2 : 1;
  fill_random(draws, Uniform{.high = high, .seed = 1}, session.stream());
  if (!has_labels) return {inputs, draws};
  Tensor<std::int64_t> labels(session.pool(), {rows}, session.stream());
  cast(draws, labels, session.stream());
  return {inputs, labels};
}

double time_inference(const Json& spec, Session& session, const TensorIn& inputs) {
  Tensor<float> outputs = session.forward(inputs);
  if (!std::ranges::all_of(outputs.read_to_vec(), [](float y) { return std::isfinite(y); })) {
    throw std::runtime_error("an output is not finite");
  }
  const int steps = spec.at("steps_per_repeat");
  const double time = bench::median_microseconds(spec.at("repeats"), [&] {
    for (int step = 0; step < steps; ++step) session.forward(inputs, outputs);
    session.stream().synchronize();
  });
  return time / steps;
}

/// A step with the caller's own loss, and the input gradient.
class SplitStep {
 public:
  SplitStep(Session& session, const Dataset& data)
      : session_(session),
        outputs_(session.pool(), data.targets().shape(), session.stream()),
        input_gradient_(session.pool(), data.inputs().shape(), session.stream()),
        loss_(session.pool(), Shape{1}, session.stream()),
        workspace_(session.pool(), session.stream()) {}

  void take(const TensorIn& inputs, const TensorIn& targets) {
    const std::int64_t rows = inputs.shape()[0];
    const auto outputs = outputs_.view().slice(0, 0, rows);
    const ForwardPass pass = session_.training_forward(inputs, outputs);
    mse_with_gradient(outputs, targets, outputs, workspace_, session_.stream(), {}, {loss_});
    session_.backward(pass, outputs, {.input_gradient = input_gradient_.view().slice(0, 0, rows)});
    session_.update();
  }
  [[nodiscard]] float last_loss() const { return loss_.read_to_vec().front(); }

 private:
  Session& session_;
  Tensor<float> outputs_;
  Tensor<float> input_gradient_;
  Tensor<float> loss_;
  LossWorkspace workspace_;
};

Json time_step(const Json& spec, Session& session, const Dataset& data) {
  std::optional<SplitStep> split;
  if (spec.at("form") == "split") split.emplace(session, data);
  const bool shuffles = spec.at("form") == "shuffled";
  const std::int64_t most_rows = spec.at("batch");
  const std::int64_t batches = data.rows() / most_rows;
  // More sizes than a session keeps plans for, so that each is new to it.
  const std::int64_t sizes = spec.at("changing") ? 20 : 1;
  std::int64_t taken = 0;
  const auto take_steps = [&](int count) {
    for (int step = 0; step < count; ++step, ++taken) {
      const std::int64_t rows = most_rows - (taken % sizes);
      if (shuffles) {
        session.step(data.batch(taken % batches, {.batch_size = rows, .epoch = taken / batches}));
      } else if (split) {
        split->take(data.inputs().slice(0, 0, rows), data.targets().slice(0, 0, rows));
      } else {
        session.step(data.inputs().slice(0, 0, rows), data.targets().slice(0, 0, rows));
      }
    }
    Progress progress = session.progress();  // Waits for the device.
    if (split) progress.last_loss = split->last_loss();
    return progress;
  };

  session.stream().synchronize();
  const auto start = std::chrono::steady_clock::now();
  const float first_loss = take_steps(1).last_loss;
  const std::chrono::duration<double, std::milli> delay = std::chrono::steady_clock::now() - start;
  if (!(take_steps(spec.at("warm_up_steps")).last_loss < first_loss)) {
    throw std::runtime_error("the loss did not fall");
  }

  const int steps = spec.at("steps_per_repeat");
  const double time = bench::median_microseconds(spec.at("repeats"), [&] {
    if (take_steps(steps).skipped_steps > 0) throw std::runtime_error("a step was skipped");
  });
  return {{"us", time / steps},
          {"mode", name_of(session.step_path(most_rows))},
          {"first_step_ms", delay.count()},
          {"peak_bytes", session.pool().stats().peak_bytes}};
}

Model model_for(const Json& spec) {
  const auto* activation = std::ranges::find(kActivations, spec.at("activation").get<std::string>(),
                                             [](Activation own) { return name_of(own); });
  bench::require(activation != kActivations.end());
  const std::string extra = spec.at("extra");
  Model model = make_mlp(spec.at("widths"), {.activation = *activation,
                                             .bias = spec.at("bias"),
                                             .batch_norm = extra.ends_with("_norm"),
                                             .dropout = extra == "dropout" ? 0.1F : 0});
  for (Layer& layer : std::span(model.root.children).first(model.root.children.size() - 1)) {
    const auto* dense = std::get_if<Dense>(&layer);
    const auto* norm = std::get_if<BatchNorm>(&layer);
    if (extra == "residual" && dense->weights.shape()[0] == dense->weights.shape()[1]) {
      layer = residual({layer});
    } else if (extra == "layer_norm" && norm != nullptr) {
      layer = LayerNorm(norm->scale.shape()[0]).then(*activation);
    }
  }
  return model;
}

Json time_case(const Json& spec) {
  const std::map<std::string, Precision> precisions{
      {"fp32", Precision::fp32}, {"tf32", Precision::tf32}, {"bf16", Precision::bf16}};
  const bool classifies = spec.at("loss") == "cross_entropy";
  const Model model = model_for(spec);
  Session session(model, spec.at("device") == "cuda" ? Device::cuda() : Device::cpu(),
                  {.objective = classifies ? Objective(CrossEntropy{}) : Mse{},
                   .optimizer = Adam{spec.at("learning_rate")},
                   .precision = precisions.at(spec.at("precision")),
                   .use_graphs = spec.at("graphs"),
                   .use_fused_paths = spec.at("fused")});
  const std::int64_t rows = spec.at("batch");
  const Dataset data =
      random_data(session, model, std::max<std::int64_t>(rows, spec.at("data_rows")), classifies);
  if (spec.at("trains")) return time_step(spec, session, data);
  return {{"us", time_inference(spec, session, data.inputs())},
          {"mode", name_of(session.forward_path(rows))}};
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) throw std::invalid_argument("run this through bench/run");
  for (const char* spec : std::span(argv + 1, argv + argc))
    std::cout << time_case(Json::parse(spec)) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "steps: " << error.what() << '\n';
  return 1;
}
