// A network between two kernels of the application's own, on its stream and in its memory.
//
// The first kernel is an embedding lookup, whose table is trained from the network's input
// gradient. The second is a Poisson loss, which Tenure does not have.
#include <cmath>
#include <iostream>
#include <stdexcept>
#include <vector>

#include <cuda_runtime.h>

#include <tenure/nn.hpp>

namespace {

using namespace tenure;

constexpr int kItems = 256;
constexpr int kFeatures = 8;

// One block for each item, and one thread for each feature.
__global__ void look_up(const float* table, float* features) {
  const unsigned cell = (blockIdx.x * kFeatures) + threadIdx.x;
  features[cell] = std::tanh(table[cell]);
}

__global__ void learn_table(const float* features, const float* feature_gradient, float* table) {
  constexpr float kRate = 10;
  const unsigned cell = (blockIdx.x * kFeatures) + threadIdx.x;
  table[cell] -= kRate * feature_gradient[cell] * (1 - (features[cell] * features[cell]));
}

__host__ __device__ float true_count(unsigned item) { return static_cast<float>(1 + (item % 7)); }

// The network gives the logarithm of each item's expected count.
__global__ void poisson_gradient(const float* log_counts, float* gradient) {
  const unsigned item = threadIdx.x;
  gradient[item] = (std::exp(log_counts[item]) - true_count(item)) / kItems;
}

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

/// Plain CUDA memory, and a view that lets Tenure see it.
struct Array {
  Array(Device device, int columns) : view(allocate(device, columns), {kItems, columns}) {}
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
  ~Array() { cudaFree(view.get()); }

  static DeviceSpan<float> allocate(Device device, std::size_t columns) {
    float* data = nullptr;
    check(cudaMalloc(&data, kItems * columns * sizeof(float)));
    return {device, data, kItems * columns};
  }

  TensorView<float> view;
};

void run(Device device, cudaStream_t stream) {
  const Array table(device, kFeatures);
  const Array features(device, kFeatures);
  const Array feature_gradient(device, kFeatures);
  const Array log_counts(device, 1);
  const Array gradient(device, 1);
  Session session(make_mlp({kFeatures, 32, 1}, {.activation = Activation::tanh}),
                  MemoryPool(device), Stream::borrow(device, stream), {.optimizer = Adam{0.01}});
  fill_random(table.view, Uniform{-0.1, 0.1}, session.stream());

  // All of it is on one stream, so nothing waits until the end.
  for (int step = 0; step < 500; ++step) {
    look_up<<<kItems, kFeatures, 0, stream>>>(table.view.get(), features.view.get());
    const ForwardPass pass = session.training_forward(features.view, log_counts.view);
    poisson_gradient<<<1, kItems, 0, stream>>>(log_counts.view.get(), gradient.view.get());
    session.backward(pass, gradient.view, {.input_gradient = feature_gradient.view});
    session.update();
    learn_table<<<kItems, kFeatures, 0, stream>>>(features.view.get(), feature_gradient.view.get(),
                                                  table.view.get());
  }
  check(cudaStreamSynchronize(stream));

  const std::vector<float> learnt = log_counts.view.read_to_vec();
  float error = 0;
  for (unsigned item = 0; item < kItems; ++item) {
    error += std::abs(std::exp(learnt[item]) - true_count(item)) / kItems;
  }
  std::cout << session.progress().steps << " steps; the mean error of a count is " << error << '\n';
}

}  // namespace

int main() try {
  const Device device = Device::cuda();
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));
  run(device, stream);
  check(cudaStreamDestroy(stream));
  return 0;
} catch (const std::exception& error) {
  std::cerr << "own_kernels: " << error.what() << '\n';
  return 1;
}
