// An objective of one's own, on the CPU or a GPU: the Gaussian negative log-likelihood. The model's
// two outputs are the mean and the log-variance of a single target.
#include <cmath>
#include <iostream>
#include <memory>
#include <string>

#include <tenure/nn.hpp>
#include <tenure/tensor.hpp>
#include <tenure/tensor/for_each.hpp>

namespace {

using namespace tenure;

struct RowLoss {
  TENURE_HOST_DEVICE void operator()(std::int64_t row, std::int64_t /*column*/,
                                     CellView<const float> outputs, CellView<const float> targets,
                                     CellView<float> losses, CellView<float> gradient) const {
    const float error = outputs(row, 0) - targets(row, 0);
    const float precision = std::exp(-outputs(row, 1));
    losses[row] = (outputs(row, 1) + (error * error * precision)) / 2;
    gradient(row, 0) = error * precision;
    gradient(row, 1) = (1 - (error * error * precision)) / 2;
  }
};

struct GaussianLikelihood : ObjectiveFunction {
  [[nodiscard]] std::string description() const override { return "Gaussian likelihood"; }
  [[nodiscard]] std::int64_t target_width(std::int64_t outputs) const override {
    if (outputs != 2) throw InvalidArgument("GaussianLikelihood: the model must have two outputs");
    return 1;
  }
  void compute(const ObjectiveArguments& batch) const override {
    for_each_cell(batch.stream, batch.outputs.shape()[0], 1, RowLoss{}, batch.outputs,
                  batch.targets, batch.losses, batch.gradient);
  }
};

}  // namespace

int main() try {
  constexpr std::int64_t kRows = 4096;
  Session session(make_mlp({1, 16, 2}), Device::best(),
                  {.objective = CustomObjective{std::make_shared<GaussianLikelihood>()},
                   .optimizer = Adam{0.01}});

  // Each target is its input, plus noise of deviation 0.25.
  const Stream& stream = session.stream();
  Tensor<float> x(session.pool(), {kRows, 1}, stream);
  Tensor<float> y(session.pool(), {kRows, 1}, stream);
  fill_random(x, Uniform{-1, 1, 1}, stream);
  fill_random(y, Normal{0, 0.25, 2}, stream);
  add(x, y, y, stream);
  for (int step = 0; step < 300; ++step) session.step(x, y);

  const float log_variance = session.forward(x).read_to_vec().at(1);
  std::cout << "the deviation that it has learnt is " << std::exp(log_variance / 2) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "custom_objective: " << error.what() << '\n';
  return 1;
}
