// nvcc must be given C++20 by the package alone. The kernel runs only where there is a GPU.
#include <iostream>

#include <tenure/memory/launch.cuh>

namespace {

__global__ void increment(int* number) { ++*number; }

}  // namespace

int main() try {
  const tenure::Device device = tenure::Device::best();
  if (!device.is_cuda()) return 0;
  const tenure::Stream stream(device);
  auto number = tenure::DevicePtr<int>::from_value(device, 1);
  tenure::launch(stream, 1, 1, increment, number);
  return number.read_to_vec().front() == 2 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
