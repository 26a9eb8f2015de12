// A double-buffered pipeline: the host fills one chunk while another is uploaded or computed on.
// The owners order all three; there is no event and no synchronize here.
#include <array>
#include <cstddef>
#include <iostream>
#include <numeric>

#include <tenure/memory/launch.cuh>

namespace {

using namespace tenure;

constexpr std::size_t kChunk = 1 << 20;

__global__ void accumulate(const int* chunk, int* totals) {
  const std::size_t index = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  totals[index] += chunk[index];
}

struct Slot {
  HostPinnedPtr<int> staged;
  DevicePtr<int> uploaded;
};

void run() {
  const Device device = Device::cuda();
  const Stream copying(device);
  const Stream computing(device);
  std::array slots{Slot{{device, kChunk}, {device, kChunk}},
                   Slot{{device, kChunk}, {device, kChunk}}};
  DevicePtr<int> totals(device, kChunk);
  totals.fill_async(0, computing);

  for (int number = 0; number < 100; ++number) {
    auto& [staged, uploaded] = slots[number % slots.size()];
    // Waits for this slot's last upload, and for nothing else.
    const std::span<int> values = staged.span();
    std::iota(values.begin(), values.end(), number);
    // Follows the kernel that last read this slot.
    staged.memcpy_to_async(uploaded, copying);
    // Follows that upload.
    launch(computing, kChunk / 256, 256, accumulate, uploaded, totals);
  }
  std::cout << "totals: " << totals << '\n';
}

}  // namespace

int main() try {
  run();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "pipeline: " << error.what() << '\n';
  return 1;
}
