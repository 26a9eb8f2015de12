// A layer of one's own, on the CPU or a GPU: Snake, x + sin^2(alpha x) / alpha, with a frequency
// that is trained for each feature. The model is then saved, loaded and run again.
//
// usage: custom_layer OUT.entity
#include <cmath>
#include <iostream>
#include <memory>
#include <vector>

#include <tenure/io.hpp>
#include <tenure/tensor.hpp>
#include <tenure/tensor/for_each.hpp>

namespace {

using namespace tenure;
using In = CellView<const float>;
using Out = CellView<float>;

struct Forward {
  TENURE_HOST_DEVICE void operator()(std::int64_t row, std::int64_t column, In x, In alpha,
                                     Out y) const {
    const float sine = std::sin(alpha[column] * x(row, column));
    y(row, column) = x(row, column) + (sine * sine / alpha[column]);
  }
};

// One cell for each feature, which sums down its column. That needs no atomics, so runs repeat.
struct Backward {
  TENURE_HOST_DEVICE void operator()(std::int64_t /*row*/, std::int64_t column, In x, In alpha,
                                     In dy, Out dx, Out dalpha) const {
    const float a = alpha[column];
    dalpha[column] = 0;
    for (std::int64_t row = 0; row < x.rows; ++row) {
      const float angle = a * x(row, column);
      const float sine = std::sin(angle);
      dx(row, column) = dy(row, column) * (1 + std::sin(2 * angle));
      dalpha[column] += dy(row, column) * ((angle * std::sin(2 * angle)) - (sine * sine)) / (a * a);
    }
  }
};

struct Snake : LayerFunction {
  void forward(const LayerArguments& layer, const TensorView<float>& outputs) const override {
    for_each_cell(layer.stream, outputs.shape()[0], outputs.shape()[1], Forward{}, layer.inputs,
                  layer.parameters.at("alpha"), outputs);
  }
  void backward(const LayerArguments& layer, const LayerGradients& gradients) const override {
    for_each_cell(layer.stream, 1, layer.inputs.shape()[1], Backward{}, layer.inputs,
                  layer.parameters.at("alpha"), gradients.output_gradient, gradients.input_gradient,
                  gradients.parameter_gradients.at("alpha"));
  }
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: custom_layer OUT.entity");
  constexpr std::int64_t kRows = 128;
  constexpr std::int64_t kWidth = 32;
  const auto snake = std::make_shared<Snake>();
  const CustomLayer layer{.type = "Snake",
                          .inputs = kWidth,
                          .outputs = kWidth,
                          .parameters = {{"alpha", Parameter::filled({kWidth}, 3)}},
                          .function = snake};
  Model model{
      Stack{{Dense::random(1, kWidth, {.seed = 1}), layer, Dense::random(kWidth, 1, {.seed = 2})}}};
  Session session(model, Device::best(), {.objective = Mse{}, .optimizer = Adam{0.01}});

  std::vector<float> x;
  std::vector<float> y;
  for (std::int64_t row = 0; row < kRows; ++row) {
    x.push_back((static_cast<float>(row) / 32) - 2);
    y.push_back(x.back() + std::sin(5 * x.back()));
  }
  const Dataset data(Tensor<float>::from_values(session.pool(), {kRows, 1}, x, session.stream()),
                     Tensor<float>::from_values(session.pool(), {kRows}, y, session.stream()));
  for (int step = 0; step < 1000; ++step) session.step(data.inputs(), data.targets());
  session.sync_to(model);
  save_entity(model, argv[1]);

  Model loaded = load_entity(argv[1]);
  loaded.attach("Snake", snake);
  std::cout << "the loaded model's squared error is "
            << Session(loaded, Device::best(), {.objective = Mse{}}).evaluate(data).loss << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "custom_layer: " << error.what() << '\n';
  return 1;
}
