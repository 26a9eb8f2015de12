// Your own kernel, Thrust and CUB on Tenure's memory, across two streams and with no manual wait.
#include <cstddef>
#include <iostream>

#include <cub/device/device_reduce.cuh>
#include <thrust/sort.h>

#include <tenure/memory/cub.hpp>
#include <tenure/memory/launch.cuh>
#include <tenure/memory/thrust.hpp>

namespace {

using namespace tenure;

/// Writes each number below `count` once, out of order.
__global__ void scatter(long* numbers, std::size_t count) {
  const std::size_t index = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  if (index < count) numbers[index] = static_cast<long>(index * 7919 % count);
}

void run() {
  constexpr std::size_t kCount = 1 << 20;
  const Device device = Device::cuda();
  const MemoryPool pool(device);
  const Stream first(device);
  const Stream second(device);

  PoolPtr<long> numbers(pool, kCount, first);
  launch(first, kCount / 256, 256, scatter, numbers, kCount);

  {  // This guard makes the second stream follow the kernel.
    const Guard<long> sorted = numbers.use_on(second);
    thrust::sort(thrust_policy(pool, second), device_begin(sorted), device_end(sorted));
  }

  PoolPtr<long> sum(pool, 1, first);
  with_cub_scratch(pool, first, [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceReduce::Sum(scratch, bytes, numbers.read_on(first).data(),
                                  sum.use_on(first).data(), 100, first.native());
  });

  std::cout << "sorted: " << numbers << '\n';
  std::cout << "the sum of the smallest hundred: " << sum.read_to_vec().front() << '\n';
}

}  // namespace

int main() try {
  run();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "thrust_and_cub: " << error.what() << '\n';
  return 1;
}
