// Times copies between the host and a GPU for bench/run: a line for Tenure, and one for its peer.
//
// usage: copies CASE
#include <array>
#include <functional>
#include <iostream>
#include <numeric>
#include <string_view>

#include <tenure/memory/launch.cuh>

#include "cuda_stream.hpp"
#include "timing.hpp"

namespace {

using namespace bench;
using namespace tenure;

constexpr std::size_t kBytes = std::size_t{1} << 30;
constexpr std::size_t kCount = kBytes / sizeof(unsigned);
constexpr int kRepeats = 9;

/// cudaMemcpy may return before the data has arrived.
void plain_copy(void* to, const void* from) {
  check(cudaMemcpy(to, from, kBytes, cudaMemcpyDefault));
  check(cudaDeviceSynchronize());
}

using Work = std::function<void()>;

/// The two take turns on the same memory, since where its pages lie changes the speed.
void compare(const Work& ours, const Work& theirs, double bytes = kBytes) {
  for (const double time : medians_in_turn(kRepeats, ours, theirs)) {
    std::cout << R"({"us":)" << time << R"(,"gb_per_s":)" << bytes / time / 1000 << "}\n";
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

__global__ void scramble(const unsigned* in, unsigned* out, std::size_t count, int rounds) {
  const std::size_t index = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  if (index < count) out[index] = scrambled(in[index], rounds);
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
      launch(computing, kChunk / 256, 256, scramble, buffers[turn], results.slice(first, kChunk),
             kChunk, kRounds);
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

/// Uploads, computes on and downloads one array of 64 MiB, in slices that go round four streams.
void time_slices(Device device, std::size_t slices, bool borrows) {
  constexpr std::size_t kArray = kCount / 16;
  constexpr int kRounds = 50;
  HostPinnedPtr<unsigned> host(device, kArray);
  DevicePtr<unsigned> array(device, kArray);
  std::iota(host.span().begin(), host.span().end(), 1U);
  std::vector<CudaStream> natives;
  std::vector<Stream> streams;
  while (streams.size() < 4) {
    cudaStream_t native = natives.emplace_back(make_cuda_stream()).get();
    streams.push_back(borrows ? Stream::borrow(device, native) : Stream(device));
  }

  const auto run = [&](bool is_tracked) {
    for (std::size_t slice = 0; slice < slices; ++slice) {
      const Stream& stream = streams[slice % streams.size()];
      const std::size_t first = slice * kArray / slices;
      const std::size_t count = ((slice + 1) * kArray / slices) - first;
      const dim3 grid((count + 255) / 256);
      if (is_tracked) {
        auto part = array.slice(first, count);
        host.slice(first, count).memcpy_to_async(part, stream);
        launch(stream, grid, 256, scramble, part, part, count, kRounds);
        part.memcpy_to_async(host.slice(first, count), stream);
      } else {
        unsigned* part = array.get() + first;
        const std::size_t bytes = count * sizeof(unsigned);
        check(cudaMemcpyAsync(part, host.get() + first, bytes, cudaMemcpyHostToDevice,
                              stream.native()));
        scramble<<<grid, 256, 0, stream.native()>>>(part, part, count, kRounds);
        check(cudaMemcpyAsync(host.get() + first, part, bytes, cudaMemcpyDeviceToHost,
                              stream.native()));
      }
    }
    for (const Stream& stream : streams) stream.synchronize();
  };
  run(true);
  for (unsigned index = 0; index < kArray; index += 10'007) {
    require(host.span()[index] == scrambled(index + 1, kRounds));
  }
  compare([&] { run(true); }, [&] { run(false); }, kArray * sizeof(unsigned));
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("run this through bench/run");
  const std::string_view name = argv[1];
  const Device device = Device::cuda();
  if (name == "copy.overlap") {
    time_pipeline(device);
  } else if (name.starts_with("copy.slices")) {
    const bool borrows = name.ends_with(".borrowed");
    time_slices(device, borrows ? 61 : 4, borrows);
  } else {
    time_copy(name, device);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "copies: " << error.what() << '\n';
  return 1;
}
