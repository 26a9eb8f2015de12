// Streams and captures that belong to the caller.
#include <future>

#include <cuda_runtime_api.h>

#include "owners.hpp"
#include "support/stall.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

using Native = std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)>;

Native make_native(Device device) {
  cudaStream_t stream = nullptr;
  BOOST_REQUIRE_EQUAL(cudaSetDevice(device.index()), cudaSuccess);
  BOOST_REQUIRE_EQUAL(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  return {stream, cudaStreamDestroy};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(borrowed_streams)

GPU_TEST(are_ordered_with_tenures_own) {
  const Native native = make_native(device);
  for (cudaStream_t handle : {native.get(), cudaStreamLegacy, cudaStreamPerThread}) {
    const Stream borrowed = Stream::borrow(device, handle);
    BOOST_CHECK(borrowed.native() == handle && borrowed == Stream::borrow(device, handle));
    auto first = PoolPtr<int>::from_value(pool, 0, borrowed);
    auto second = PoolPtr<int>::from_value(pool, 0, stream);
    delay(borrowed);
    first.fill_async(1, borrowed);
    first.memcpy_to_async(second, stream);
    first.fill_async(2, borrowed);
    check_equal(second.read_to_vec(), {1});
    check_equal(first.read_to_vec(), {2});
  }
}

GPU_TEST(reuse_their_own_blocks_at_once_however_often_they_are_borrowed) {
  const Native native = make_native(device);
  const auto borrow = [&] { return Stream::borrow(device, native.get()); };
  const int* address = PoolPtr<int>::from_value(pool, 1, borrow()).get();
  const Gate gate(borrow());
  for (int round = 0; round < 3; ++round) {
    BOOST_CHECK_EQUAL(PoolPtr<int>::from_value(pool, 1, borrow()).get(), address);
  }
  BOOST_CHECK(gate.is_shut());
}

GPU_TEST(may_be_destroyed_while_busy_and_their_handle_reused) {
  constexpr std::size_t kCount = 2 << 20;
  DevicePtr<int> seen(device, kCount);
  Native native = make_native(device);
  const Stream old_stream = Stream::borrow(device, native.get());
  PoolPtr<int> block(pool, kCount, old_stream);
  block.fill(1);
  delay(old_stream);
  block.memcpy_to_async(seen, old_stream);
  native.reset();
  block.reset();

  native = make_native(device);
  const Stream new_stream = Stream::borrow(device, native.get());
  BOOST_CHECK(new_stream != old_stream);
  PoolPtr<int>(pool, kCount, new_stream).fill_async(2, new_stream);
  BOOST_CHECK(seen.read_to_vec() == std::vector(kCount, 1));
  pool.trim();
  BOOST_CHECK_EQUAL(pool.stats().reserved_bytes, 0);
}

GPU_TEST(may_be_destroyed_in_a_loop_of_raw_blocks_while_another_is_captured) {
  HostPinnedPtr<int> seen(device, 1);
  Native native = make_native(device);
  const Native captured = make_native(device);
  const Stream borrowed = Stream::borrow(device, native.get());
  for (int round = 0; round < 1000; ++round) pool.deallocate(pool.allocate(4, borrowed), borrowed);
  DeviceSpan<int> raw(device, static_cast<int*>(pool.allocate(4, borrowed)), 1);
  delay(borrowed);
  raw.fill_async(1, borrowed);
  raw.memcpy_to_async(PinnedSpan<int>(device, seen.get(), 1), borrowed);
  pool.deallocate(raw.get(), borrowed);
  native.reset();

  BOOST_REQUIRE_EQUAL(cudaStreamBeginCapture(captured.get(), cudaStreamCaptureModeGlobal),
                      cudaSuccess);
  std::async(std::launch::async, [&] { pool.trim(); }).get();
  BOOST_CHECK_EQUAL(*seen.get(), 1);
  BOOST_CHECK_EQUAL(pool.stats().reserved_bytes, 0);
  cudaGraph_t graph = nullptr;
  BOOST_REQUIRE_EQUAL(cudaStreamEndCapture(captured.get(), &graph), cudaSuccess);
  cudaGraphDestroy(graph);
}

GPU_TEST(the_per_thread_handle_is_a_stream_for_each_thread) {
  const Stream shared = Stream::borrow(device, cudaStreamPerThread);
  auto block = PoolPtr<int>::from_value(pool, 1, shared);
  const int* address = block.get();
  DevicePtr<int> seen(device, 1);
  delay(shared);
  block.memcpy_to_async(seen, shared);
  block.reset();

  std::vector<int> seen_there;
  const auto on_another_thread = [&] {
    auto other_block = PoolPtr<int>::from_value(pool, 2, shared);
    seen.memcpy_to_async(other_block, shared);
    seen_there = other_block.read_to_vec();
    return other_block.get() != address;
  };
  BOOST_CHECK(std::async(std::launch::async, on_another_thread).get());
  check_equal(seen_there, {1});
}

GPU_TEST(an_open_guard_on_the_per_thread_stream_is_followed_from_another_thread) {
  const Stream mine = Stream::borrow(device, cudaStreamPerThread);
  auto memory = DevicePtr<int>::from_value(device, 0);
  const Guard<int> guard = memory.use_on(mine);
  delay(mine);
  DeviceSpan<int>(device, guard.data(), 1).fill_async(1, mine);
  BOOST_CHECK_EQUAL(std::async(std::launch::async, [&] { return memory.read_value(); }).get(), 1);
}

GPU_TEST(the_callers_own_graph_keeps_its_buffers) {
  const Native native = make_native(device);
  auto target = DevicePtr<int>::from_value(device, 0);
  auto unrelated = DevicePtr<int>::from_value(device, 0);
  int calls = 0;

  // The strictest mode, in which cudaMalloc on any thread would spoil the capture.
  BOOST_REQUIRE_EQUAL(cudaStreamBeginCapture(native.get(), cudaStreamCaptureModeGlobal),
                      cudaSuccess);
  const Stream borrowed = Stream::borrow(device, native.get());
  BOOST_CHECK(borrowed.capturing());
  {
    DevicePtr<int> direct(device, 1);
    PoolPtr<int>::from_value(pool, 7, borrowed).memcpy_to_async(direct, borrowed);
    direct.memcpy_to_async(target, borrowed);
  }
  borrowed.enqueue([&] { ++calls; });
  unrelated.reset();
  std::async(std::launch::async, [&] { DevicePtr<int>::from_value(device, 1).reset(); }).get();
  check_throws([&] { borrowed.synchronize(); }, "while the stream is captured");
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  BOOST_REQUIRE_EQUAL(cudaStreamEndCapture(native.get(), &graph), cudaSuccess);
  BOOST_REQUIRE_EQUAL(cudaGraphInstantiate(&executable, graph), cudaSuccess);
  cudaGraphDestroy(graph);

  const auto later = PoolPtr<int>::from_value(pool, 8, borrowed);
  for (int launch = 0; launch < 2; ++launch) cudaGraphLaunch(executable, native.get());
  borrowed.synchronize();
  check_equal(target.read_to_vec(), {7});
  check_equal(later.read_to_vec(), {8});
  BOOST_CHECK_EQUAL(calls, 2);
  BOOST_CHECK_EQUAL(pool.stats().live_bytes, 2 * sizeof(int));

  cudaGraphExecDestroy(executable);  // CUDA lets go on a thread of its own, some time later.
  for (int wait = 0; wait < 500 && pool.stats().live_bytes > sizeof(int); ++wait) {
    delay(borrowed);
    borrowed.synchronize();
  }
  BOOST_CHECK_EQUAL(pool.stats().live_bytes, sizeof(int));
}

GPU_TEST(can_be_captured_by_tenure_unless_they_are_the_legacy_stream) {
  const Native native = make_native(device);
  auto memory = DevicePtr<int>::from_value(device, 0);
  const auto replay_on = [&](const Stream& borrowed) {
    Graph::capture(borrowed, [&] { memory.fill_async(7, borrowed); }).launch(borrowed);
  };
  check_throws([&] { replay_on(Stream::borrow(device, cudaStreamLegacy)); }, "legacy stream");
  replay_on(Stream::borrow(device, native.get()));
  check_equal(memory.read_to_vec(), {7});
}

GPU_TEST(must_be_named_and_on_a_gpu) {
  check_throws([&] { std::ignore = Stream::borrow(device, nullptr); }, "stream 0 is ambiguous");
  check_throws([] { std::ignore = Stream::borrow(Device::cpu(), cudaStreamLegacy); }, "the cpu");
}

BOOST_AUTO_TEST_SUITE_END()
