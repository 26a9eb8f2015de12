// For compare_eikonal.py. Prints a field, some points, and the gradients of a loss on its values
// and its slopes, as JSON.
#include <cmath>
#include <iostream>

#include <nlohmann/json.hpp>

#include <tenure/nn.hpp>

using namespace tenure;

int main() try {
  constexpr std::int64_t kRows = 500;
  HashGrid grid = HashGrid::random(3, {4, 2, 8, 3, 1.7F, Interpolation::smoothstep});
  grid.weights = Dense::random(1, grid.weights.shape()[0]).bias.value();
  const Model model{
      Stack{{Parallel{{grid, Frequency{3, 2}, Identity{}}},
             Dense::random(23, 32, {Activation::softplus}), LayerNorm(32).then(Activation::gelu),
             Dense::random(32, 32, {Activation::silu}), Dense::random(32, 1)}}};
  Session session(model, Device::best(), {.optimizer = Sgd{}});
  const auto tensor = [&](std::int64_t width, const std::vector<float>& values) {
    return Tensor<float>::from_values(session.pool(), {kRows, width}, values, session.stream());
  };
  Tensor<float> points(session.pool(), {kRows, 3}, session.stream());
  fill_random(points, Uniform{}, session.stream());
  const auto ones = tensor(1, std::vector<float>(kRows, 1));
  auto values = tensor(1, std::vector<float>(kRows));
  auto slopes = tensor(3, std::vector<float>(3 * kRows));

  // The loss is the sum of value^2 / 2 + (|slope| - 1)^2 / 2.
  session.backward(session.training_forward(points, values), values);
  session.input_gradient(points, ones, slopes);
  std::vector<float> pulls = slopes.read_to_vec();
  for (float* own = pulls.data(); own != pulls.data() + pulls.size(); own += 3) {
    const float length = std::hypot(own[0], own[1], own[2]);
    for (int axis = 0; axis < 3; ++axis) own[axis] *= 1 - (1 / length);
  }
  session.input_gradient_backward(points, ones, tensor(3, pulls),
                                  {.input_gradient = slopes, .mode = GradientMode::accumulate});

  nlohmann::json all{
      {"scales", grid.scales}, {"entries", grid.entries}, {"points", points.read_to_vec()}};
  all["gradients"]["points"] = slopes.read_to_vec();
  for (const auto& [name, parameter] : model.weights()) {
    all["weights"][name] = parameter.to_floats();
    all["gradients"][name] = session.gradient(name).read_to_vec();
  }
  std::cout << all << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
