// Times neural fields, for bench/run.
//
// usage: fields field.MODEL.WORK...    field_models.hpp has the models, and `Field::time` the works
#include <algorithm>
#include <cmath>
#include <iostream>
#include <span>
#include <string>
#include <vector>

#include <tenure/memory/launch.cuh>

#include "field_models.hpp"
#include "field_networks.cuh"
#include "timing.hpp"

namespace {

using namespace tenure;

constexpr int kBatches = 8;
constexpr int kThreads = 128;

/// A row, which a thread moves with the widest loads that suit it.
template <int kWidth>
struct alignas(kWidth % 4 == 0 ? 16 : 4) Row {
  float cells[kWidth];
};

template <class Network>
__global__ void __launch_bounds__(kThreads, 3)
    evaluate(const unsigned* parameters, const float* inputs, float* outputs) {
  const unsigned row = (blockIdx.x * kThreads) + threadIdx.x;
  const auto x = reinterpret_cast<const Row<Network::kInputs>*>(inputs)[row];
  Row<Network::kOutputs> y;
  Network{parameters}(x.cells, y.cells);
  reinterpret_cast<Row<Network::kOutputs>*>(outputs)[row] = y;
}

/// The points of a regular lattice, in the order of its rows.
std::vector<float> lattice(std::int64_t points, std::int64_t axes) {
  const std::int64_t side = std::llround(std::pow(points, 1.0 / static_cast<double>(axes)));
  std::vector<float> all;
  for (std::int64_t point = 0; point < points; ++point) {
    for (std::int64_t axis = 0, rest = point; axis < axes; ++axis, rest /= side)
      all.push_back((static_cast<float>(rest % side) + 0.5F) / static_cast<float>(side));
  }
  return all;
}

class Field {
 public:
  Field(std::string name, std::string work)
      : name_(std::move(name)),
        work_(std::move(work)),
        rows_(work_ == "step16k" ? 16'384
              : work_ == "odd"   ? 250'001
                                 : 262'144),
        model_(bench::field_model(name_)),
        session_(model_, Device::cuda(),
                 {.objective = Mse{},
                  .optimizer = Adam{},
                  .precision = work_ == "fp32" ? Precision::fp32 : Precision::bf16}),
        outputs_(random(model_.outputs(), 0)),
        slopes_(random(model_.inputs(), 0)) {
    for (int batch = 0; batch < kBatches; ++batch) {
      inputs_.push_back(random(model_.inputs(), batch + 1));
      targets_.push_back(random(model_.outputs(), batch + 101));
      if (work_ == "ordered") inputs_.back().flat().memcpy(lattice(rows_, model_.inputs()));
    }
  }

  /// "infer" is `forward`, and "kernel" the same in a kernel of the caller's. "split" is a split
  /// step with the input gradient, and "eikonal" one with a loss on that too. The rest are whole
  /// steps.
  double time() {
    if (work_ == "infer")
      return time_of([&](int batch) { session_.forward(inputs_[batch], outputs_); });
    if (work_ == "kernel") {
      return name_ == "image"      ? time_kernel<ImageNetwork>()
             : name_ == "volume"   ? time_kernel<VolumeNetwork>()
             : name_ == "narrow64" ? time_kernel<Narrow64Network>()
                                   : time_kernel<Narrow128Network>();
    }
    const auto loss = [&] { return session_.evaluate({inputs_[0], targets_[0]}).loss; };
    const double first_loss = loss();
    const double time = time_of([&](int batch) { step(inputs_[batch], targets_[batch]); });
    bench::require(loss() < first_loss && session_.progress().skipped_steps == 0);
    return time;
  }

 private:
  Tensor<float> random(std::int64_t width, int seed) {
    Tensor<float> numbers(session_.pool(), {rows_, width}, session_.stream());
    fill_random(numbers, Uniform{.seed = static_cast<std::uint64_t>(seed)}, session_.stream());
    return numbers;
  }

  double time_of(const auto& work) {
    constexpr int kTurns = 8 * kBatches;
    return bench::median_microseconds(7,
                                      [&] {
                                        for (int turn = 0; turn < kTurns; ++turn)
                                          work(turn % kBatches);
                                        session_.stream().synchronize();
                                      }) /
           kTurns;
  }

  void step(const Tensor<float>& inputs, const Tensor<float>& targets) {
    if (work_ != "split" && work_ != "eikonal") {
      session_.step(inputs, targets);
      return;
    }
    const ForwardPass pass = session_.training_forward(inputs, outputs_);
    mse_with_gradient(outputs_, targets, outputs_, workspace_, session_.stream());
    session_.backward(pass, outputs_, {.input_gradient = slopes_});
    if (work_ == "eikonal")
      session_.input_gradient_backward(inputs, outputs_, slopes_,
                                       {.mode = GradientMode::accumulate});
    session_.update();
  }

  template <class Network>
  double time_kernel() {
    const std::vector<std::uint32_t> words = device_parameters(model_, Network::kSignature);
    DevicePtr<std::uint32_t> parameters(Device::cuda(), words.size());
    parameters.memcpy(words);
    const double time = time_of([&](int batch) {
      launch(session_.stream(), rows_ / kThreads, kThreads, evaluate<Network>, parameters,
             inputs_[batch], outputs_);
    });
    const std::vector<float> expected = session_.forward(inputs_.back()).read_to_vec();
    const float most = std::ranges::max(expected);
    bench::require(std::ranges::equal(outputs_.read_to_vec(), expected, [&](float a, float b) {
      return std::abs(a - b) < most / 100;
    }));
    return time;
  }

  std::string name_;
  std::string work_;
  std::int64_t rows_;
  Model model_;
  Session session_;
  LossWorkspace workspace_{session_.pool(), session_.stream()};
  Tensor<float> outputs_;
  Tensor<float> slopes_;
  std::vector<Tensor<float>> inputs_;
  std::vector<Tensor<float>> targets_;
};

}  // namespace

int main(int argc, char** argv) try {
  for (const std::string name : std::span(argv + 1, argv + argc)) {
    const std::size_t first = name.find('.') + 1;
    const std::size_t last = name.rfind('.');
    const double time = Field(name.substr(first, last - first), name.substr(last + 1)).time();
    std::cout << "{\"us\": " << time << "}\n";
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "fields: " << error.what() << '\n';
  return 1;
}
