// Times copies of 1 GiB between the host and a GPU for bench/run.
//
// usage: copies CASE tenure|cuda|serial
#include <array>
#include <iostream>
#include <numeric>
#include <string_view>

#include <tenure/memory.hpp>

#include "cuda_stream.hpp"
#include "timing.hpp"

namespace {

using namespace bench;
using namespace tenure;

constexpr std::size_t kBytes = std::size_t{1} << 30;
constexpr std::size_t kCount = kBytes / sizeof(unsigned);
constexpr int kRepeats = 7;

void require(bool holds) {
  if (!holds) throw std::runtime_error("the result is wrong");
}

/// cudaMemcpy may return before the data has arrived.
void plain_copy(void* to, const void* from) {
  check(cudaMemcpy(to, from, kBytes, cudaMemcpyDefault));
  check(cudaDeviceSynchronize());
}

double time_copy(std::string_view name, bool is_ours, Device device) {
  std::vector<unsigned> values(kCount);
  std::iota(values.begin(), values.end(), 1U);
  DevicePtr<unsigned> memory(device, kCount);
  std::vector<unsigned> seen(kCount);
  HostPinnedPtr<unsigned> pinned;

  std::function<void()> copy;
  if (name == "copy.download") {
    plain_copy(memory.get(), values.data());
    copy = [&] { is_ours ? void(memory.memcpy_to(seen)) : plain_copy(seen.data(), memory.get()); };
  } else if (name == "copy.upload") {
    copy = [&] { is_ours ? void(memory.memcpy(values)) : plain_copy(memory.get(), values.data()); };
  } else {
    pinned = {device, kCount};
    pinned.memcpy(values);
    copy = [&] {
      is_ours ? void(pinned.memcpy_to(memory)) : plain_copy(memory.get(), pinned.get());
    };
  }
  copy();
  if (name != "copy.download") plain_copy(seen.data(), memory.get());
  require(seen == values);
  return median_microseconds(kRepeats, copy);
}

__host__ __device__ unsigned scrambled(unsigned value, int rounds) {
  for (int round = 0; round < rounds; ++round) value = (value * 1664525U) ^ (value >> 7);
  return value;
}

__global__ void scramble(const unsigned* in, unsigned* out, int rounds) {
  const std::size_t index = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  out[index] = scrambled(in[index], rounds);
}

/// Uploads chunks through two buffers, and gives each about as much work as its upload takes.
double time_pipeline(bool overlaps, Device device) {
  constexpr std::size_t kChunk = kCount / 32;
  constexpr int kRounds = 600;
  HostPinnedPtr<unsigned> source(device, kCount);
  std::iota(source.span().begin(), source.span().end(), 1U);
  DevicePtr<unsigned> results(device, kCount);
  std::array buffers{DevicePtr<unsigned>(device, kChunk), DevicePtr<unsigned>(device, kChunk)};
  const Stream computing(device);
  const Stream copying = overlaps ? Stream(device) : computing;

  const auto run = [&] {
    for (std::size_t first = 0; first < kCount; first += kChunk) {
      DevicePtr<unsigned>& buffer = buffers[first / kChunk % buffers.size()];
      source.slice(first, kChunk).memcpy_to_async(buffer, copying);
      scramble<<<kChunk / 256, 256, 0, computing.native()>>>(
          buffer.read_on(computing).data(), results.use_on(computing).data() + first, kRounds);
    }
    computing.synchronize();
  };
  run();
  const std::vector<unsigned> seen = results.read_to_vec();
  for (unsigned index = 0; index < kCount; index += 10'007) {
    require(seen[index] == scrambled(index + 1, kRounds));
  }
  return median_microseconds(kRepeats, run);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("run this through bench/run");
  const std::string_view name = argv[1];
  const bool is_ours = std::string_view(argv[2]) == "tenure";
  const double time = name == "copy.overlap" ? time_pipeline(is_ours, Device::cuda())
                                             : time_copy(name, is_ours, Device::cuda());
  std::cout << R"({"us":)" << time << R"(,"gb_per_s":)" << kBytes / time / 1000 << "}\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << "copies: " << error.what() << '\n';
  return 1;
}
