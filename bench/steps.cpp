// Times Tenure's training step for bench/run.
//
// usage: steps CASE, where CASE is a StepCase of cases.py as JSON
#include <iostream>
#include <stdexcept>

#include <nlohmann/json.hpp>

#include <tenure/nn.hpp>

#include "timing.hpp"

namespace {

using namespace tenure;
using Json = nlohmann::json;

Dataset random_batch(const Session& session, const Model& model, std::int64_t rows) {
  Tensor<float> inputs(session.pool(), {rows, model.inputs()}, session.stream());
  fill_random(inputs, Uniform{}, session.stream());
  Tensor<float> draws(session.pool(), {rows}, session.stream());
  fill_random(draws, Uniform{.high = static_cast<double>(model.outputs()), .seed = 1},
              session.stream());
  Tensor<std::int64_t> labels(session.pool(), {rows}, session.stream());
  cast(draws, labels, session.stream());
  return {inputs, labels};
}

double time_step(const Json& spec, Device device) {
  const Model model = make_mlp(spec.at("widths"));
  const Precision precision = spec.at("precision") == "tf32" ? Precision::tf32 : Precision::fp32;
  Session session(model, device, {.optimizer = Adam{}, .precision = precision});
  const Dataset batch = random_batch(session, model, spec.at("batch"));
  const auto take_steps = [&](int count) {
    for (int step = 0; step < count; ++step) session.step(batch.inputs(), batch.targets());
    return session.progress();  // Waits for the device.
  };

  const float first_loss = take_steps(1).last_loss;
  if (!(take_steps(spec.at("warm_up_steps")).last_loss < first_loss)) {
    throw std::runtime_error("the loss did not fall");
  }

  const int steps = spec.at("steps_per_repeat");
  const double time = bench::median_microseconds(spec.at("repeats"), [&] {
    if (take_steps(steps).skipped_steps > 0) throw std::runtime_error("a step was skipped");
  });
  return time / steps;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("run this through bench/run");
  const Json spec = Json::parse(argv[1]);
  const Device device = spec.at("device") == "cuda" ? Device::cuda() : Device::cpu();
  std::cout << Json{{"us", time_step(spec, device)}} << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "steps: " << error.what() << '\n';
  return 1;
}
