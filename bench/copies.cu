// Times copies of 1 GiB between the host and a GPU for bench/run: a line for Tenure, and one for
// its peer.
//
// usage: copies CASE
#include <array>
#include <functional>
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
constexpr int kRepeats = 9;

void require(bool holds) {
  if (!holds) throw std::runtime_error("the result is wrong");
}

/// cudaMemcpy may return before the data has arrived.
void plain_copy(void* to, const void* from) {
  check(cudaMemcpy(to, from, kBytes, cudaMemcpyDefault));
  check(cudaDeviceSynchronize());
}

using Work = std::function<void()>;

/// The two take turns on the same memory, since where its pages lie changes the speed.
void compare(const Work& ours, const Work& theirs) {
  theirs();
  std::array<std::vector<double>, 2> times;
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    times[0].push_back(microseconds(ours));
    times[1].push_back(microseconds(theirs));
  }
  for (const double time : {median(times[0]), median(times[1])}) {
    std::cout << R"({"us":)" << time << R"(,"gb_per_s":)" << kBytes / time / 1000 << "}\n";
  }
}

void time_copy(std::string_view name, Device device) {
  std::vector<unsigned> values(kCount);
  std::iota(values.begin(), values.end(), 1U);
  DevicePtr<unsigned> memory(device, kCount);
  std::vector<unsigned> seen(kCount);
  const auto require_uploaded = [&] {
    plain_copy(seen.data(), memory.get());
    require(seen == values);
  };

  if (name == "copy.download") {
    plain_copy(memory.get(), values.data());
    memory.memcpy_to(seen);
    require(seen == values);
    compare([&] { memory.memcpy_to(seen); }, [&] { plain_copy(seen.data(), memory.get()); });
  } else if (name == "copy.upload") {
    memory.memcpy(values);
    require_uploaded();
    compare([&] { memory.memcpy(values); }, [&] { plain_copy(memory.get(), values.data()); });
  } else {
    HostPinnedPtr<unsigned> pinned(device, kCount);
    pinned.memcpy(values);
    pinned.memcpy_to(memory);
    require_uploaded();
    compare([&] { pinned.memcpy_to(memory); }, [&] { plain_copy(memory.get(), pinned.get()); });
  }
}

__host__ __device__ unsigned scrambled(unsigned value, int rounds) {
  for (int round = 0; round < rounds; ++round) value = (value * 1664525U) ^ (value >> 7);
  return value;
}

__global__ void scramble(const unsigned* in, unsigned* out, int rounds) {
  const std::size_t index = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  out[index] = scrambled(in[index], rounds);
}

/// Uploads chunks through two buffers, and gives each about as much work as its upload takes. The
/// peer is the same code on one stream.
void time_pipeline(Device device) {
  constexpr std::size_t kChunk = kCount / 32;
  constexpr int kRounds = 600;
  HostPinnedPtr<unsigned> source(device, kCount);
  std::iota(source.span().begin(), source.span().end(), 1U);
  DevicePtr<unsigned> results(device, kCount);
  std::array buffers{DevicePtr<unsigned>(device, kChunk), DevicePtr<unsigned>(device, kChunk)};
  const Stream computing(device);
  const Stream beside(device);

  const auto run = [&](const Stream& copying) {
    for (std::size_t first = 0; first < kCount; first += kChunk) {
      const std::size_t turn = first / kChunk % buffers.size();
      source.slice(first, kChunk).memcpy_to_async(buffers[turn], copying);
      scramble<<<kChunk / 256, 256, 0, computing.native()>>>(
          buffers[turn].read_on(computing).data(), results.use_on(computing).data() + first,
          kRounds);
    }
    computing.synchronize();
  };
  run(beside);
  const std::vector<unsigned> seen = results.read_to_vec();
  for (unsigned index = 0; index < kCount; index += 10'007) {
    require(seen[index] == scrambled(index + 1, kRounds));
  }
  compare([&] { run(beside); }, [&] { run(computing); });
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("run this through bench/run");
  const std::string_view name = argv[1];
  name == "copy.overlap" ? time_pipeline(Device::cuda()) : time_copy(name, Device::cuda());
  return 0;
} catch (const std::exception& error) {
  std::cerr << "copies: " << error.what() << '\n';
  return 1;
}
