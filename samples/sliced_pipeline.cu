// The textbook pipeline on streams that the application owns: each slice of one array is uploaded,
// computed on and downloaded on a stream of its own. Slices that do not overlap never wait for each
// other, and the host waits only when it reads the results.
#include <algorithm>
#include <array>
#include <cstddef>
#include <iostream>
#include <numeric>

#include <tenure/memory/launch.cuh>

namespace {

using namespace tenure;

constexpr std::size_t kCount = 10'000'000;
constexpr std::size_t kSlice = 1 << 20;
constexpr unsigned kThreads = 256;

__global__ void triple(int* values, std::size_t count) {
  const std::size_t index = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  if (index < count) values[index] *= 3;
}

void queue_slices(HostPinnedPtr<int>& values, const MemoryPool& pool,
                  std::span<const cudaStream_t> streams) {
  const Device device = values.device();

  PoolPtr<int> array(pool, kCount, Stream::borrow(device, streams.front()));

  for (std::size_t first = 0; first < kCount; first += kSlice) {
    const Stream stream = Stream::borrow(device, streams[first / kSlice % streams.size()]);
    const std::size_t count = std::min(kSlice, kCount - first);
    auto on_host = values.slice(first, count);
    auto on_device = array.slice(first, count);
    on_host.memcpy_to_async(on_device, stream);
    launch(stream, (count + kThreads - 1) / kThreads, kThreads, triple, on_device, count);
    on_device.memcpy_to_async(on_host, stream);
  }
}  // The array is dropped here, and its memory outlives the queued work.

void run() {
  const MemoryPool pool(Device::cuda());
  HostPinnedPtr<int> values(pool.device(), kCount);
  std::iota(values.span().begin(), values.span().end(), 0);

  std::array<cudaStream_t, 4> streams{};
  for (cudaStream_t& stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  queue_slices(values, pool, streams);
  for (cudaStream_t stream : streams) cudaStreamDestroy(stream);

  const std::span<const int> results = values.span();
  std::cout << "sum: " << std::accumulate(results.begin(), results.end(), 0LL) << '\n';
}

}  // namespace

int main() try {
  run();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "sliced_pipeline: " << error.what() << '\n';
  return 1;
}
