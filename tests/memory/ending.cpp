// Begins or ends a process in an awkward way, for ending_test.cpp.
//
// usage: memory_ending first_fills|static_owners|illegal_address cpu|GPU_INDEX
#include <iostream>
#include <optional>
#include <string>

#include <tenure/memory.hpp>
#include <tenure/memory/detail/interop.hpp>

#include "support/stall.hpp"
#include "user_kernel.hpp"

using namespace tenure;

namespace {

// Made before CUDA starts, and so destroyed after it has stopped.
struct Statics {
  std::optional<Stream> stream;
  std::optional<MemoryPool> pool;
  DevicePtr<int> direct;
  HostPinnedPtr<int> pinned;
  HostPinnedPtr<int> pooled_pinned;
  PoolPtr<int> pooled;
  PoolPtr<int> debugged;
  std::optional<Graph> graph;
  /// Uses cudaStreamPerThread when it is dropped.
  std::shared_ptr<void> raw;
};
Statics statics;

void fill_in(Statics& all, Device device) {
  const Stream stream = all.stream.emplace(device);
  all.direct = {device, 4 << 20};
  all.direct.memcpy(std::vector<int>(all.direct.size()));
  all.pinned = {device, 1};
  all.pooled_pinned = {PinnedPool(device), 1};
  all.pooled = {all.pool.emplace(device), 1, Stream(device)};
  all.debugged = {MemoryPool(device, {.debug = true}), 1, stream};
  all.graph = Graph::capture(stream, [&] { all.pooled.memcpy_to_async(all.pinned, stream); });
  testing::delay(stream);
  all.graph->launch(stream);
  all.direct.memcpy_to_async(all.pooled_pinned, 1, stream);
}

void use_the_per_thread_stream_at_exit(Device device) {
  const MemoryPool pool(device);
  auto* const per_thread = reinterpret_cast<CUstream_st*>(2);  // NOLINT(performance-no-int-to-ptr)
  const Stream stream = Stream::borrow(device, per_thread);
  statics.raw = {pool.allocate(4, stream),
                 [=](void* data) { detail::deallocate_quietly(pool, data, stream); }};
}

/// CUDA loads a kernel at its first launch, and that waits for the whole device.
bool first_fills_pass_a_busy_stream(Device device) {
  const Stream busy(device);
  const Stream filling(device);
  DevicePtr<double> doubles(device, 1000);
  DevicePtr<std::array<char, 3>> triples(device, 1000);
  const testing::Gate gate(busy);
  doubles.fill_async(0, filling);
  doubles.fill_async(0.1, filling);
  triples.fill_async({1, 2, 3}, filling);
  filling.synchronize();
  return gate.is_shut();
}

void report(const std::function<void()>& call) {
  try {
    call();
    std::cout << "no error\n";
  } catch (const DeviceError& error) {
    std::cout << error.what() << '\n';
  }
}

void touch_illegal_address(Device device) {
  Statics locals;
  fill_in(locals, device);
  const Stream stream(device);
#if TENURE_HAS_CUDA
  testing::write_to(locals.pooled.get() + (std::size_t{1} << 28), stream);  // Reserved, not mapped.
#endif
  report([&] { stream.synchronize(); });
  report([&] { std::ignore = locals.pooled.read_to_vec(); });
  report([&] { DevicePtr<int>(device, 1).reset(); });
  report([&] { locals.direct.fill_async(1, stream); });
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const Device device =
      arguments.at(1) == "cpu" ? Device::cpu() : Device::cuda(std::stoi(arguments[1]));
  if (arguments[0] == "first_fills" && !first_fills_pass_a_busy_stream(device)) return 1;
  fill_in(statics, device);
  if (device.is_cuda()) use_the_per_thread_stream_at_exit(device);
  if (arguments[0] == "illegal_address") touch_illegal_address(device);
  std::cout << "reached the end\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
