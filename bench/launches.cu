// Times launches of a tiny kernel on four buffers for bench/run: a line for Tenure's `launch`, and
// one for `<<<>>>` on the same stream.
//
// usage: launches CASE
#include <iostream>
#include <string_view>
#include <vector>

#include <tenure/memory/launch.cuh>

#include "cuda_stream.hpp"
#include "timing.hpp"

namespace {

using namespace bench;
using namespace tenure;

constexpr unsigned kCount = 32;
constexpr int kLaunches = 2000;

__global__ void add_up(const int* a, const int* b, const int* c, int* total) {
  total[threadIdx.x] += a[threadIdx.x] + b[threadIdx.x] + c[threadIdx.x];
}

using Buffers = std::vector<DeviceSlice<int>>;

/// Ones, which another stream has written. They are owners, or else slices of one.
Buffers make_buffers(const MemoryPool& pool, std::size_t count, const Stream& stream,
                     bool are_slices) {
  const Stream other(pool.device());
  PoolPtr<int> whole(pool, count * kCount, stream);
  Buffers buffers;
  while (buffers.size() < count) {
    buffers.push_back(are_slices ? whole.slice(buffers.size() * kCount, kCount)
                                 : DeviceSlice<int>(PoolPtr<int>(pool, kCount, stream)));
    buffers.back().fill_async(1, other);
  }
  return buffers;
}

void queue(Buffers& buffers, int launches, const Stream& stream, bool is_tracked) {
  for (int number = 0; number < launches; ++number) {
    auto* four = &buffers[std::size_t{4} * number % buffers.size()];
    if (is_tracked) {
      launch(stream, 1, kCount, add_up, four[0], four[1], four[2], four[3]);
    } else {
      add_up<<<1, kCount, 0, stream.native()>>>(four[0].get(), four[1].get(), four[2].get(),
                                                four[3].get());
    }
  }
}

void print(const std::array<double, 2>& times, int launches) {
  for (const double time : times) std::cout << R"({"us":)" << time / launches << "}\n";
}

void time_launches(const MemoryPool& pool, const Stream& stream, bool are_slices) {
  Buffers buffers = make_buffers(pool, 4, stream, are_slices);
  const auto run = [&](bool is_tracked) {
    queue(buffers, kLaunches, stream, is_tracked);
    stream.synchronize();
  };
  run(true);
  require(buffers.back().read_value() == 1 + (3 * kLaunches));
  print(medians_in_turn(15, [&] { run(true); }, [&] { run(false); }), kLaunches);
}

/// Captures a graph in which each launch has buffers of its own.
void time_capture(const MemoryPool& pool, const Stream& stream) {
  constexpr int kCaptured = 10'000;
  Buffers buffers = make_buffers(pool, std::size_t{4} * kCaptured, stream, false);
  const auto capture = [&](bool is_tracked) {
    return Graph::capture(stream, [&] { queue(buffers, kCaptured, stream, is_tracked); });
  };
  capture(true).launch(stream);
  require(buffers.back().read_value() == 4);
  print(medians_in_turn(7, [&] { capture(true); }, [&] { capture(false); }), kCaptured);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("run this through bench/run");
  const std::string_view name = argv[1];
  const Device device = Device::cuda();
  const MemoryPool pool(device);
  const CudaStream native = make_cuda_stream();
  const Stream stream =
      name.starts_with("launch.borrowed") ? Stream::borrow(device, native.get()) : Stream(device);
  name == "launch.captured" ? time_capture(pool, stream)
                            : time_launches(pool, stream, name.ends_with(".slices"));
  return 0;
} catch (const std::exception& error) {
  std::cerr << "launches: " << error.what() << '\n';
  return 1;
}
