// Tenure's memory beside plain CUDA calls.
#include <cuda_runtime_api.h>

#include "owners.hpp"
#include "support/stall.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

boost::test_tools::assertion_result has_two_gpus(boost::unit_test::test_unit_id /*unit*/) {
  boost::test_tools::assertion_result result = Device::all().size() > 2;
  result.message() << "this needs two GPUs";
  return result;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(plain_cuda)

GPU_TEST(memory_passes_both_ways) {
  void* data = nullptr;
  BOOST_REQUIRE_EQUAL(cudaSetDevice(device.index()), cudaSuccess);
  BOOST_REQUIRE_EQUAL(cudaMalloc(&data, sizeof(int)), cudaSuccess);
  auto adopted = DevicePtr<int>::adopt(device, static_cast<int*>(data), 1, cudaFree);
  adopted.fill_async(7, stream);
  check_equal(adopted.read_to_vec(), {7});
  BOOST_CHECK_EQUAL(cudaFree(adopted.clone().release()), cudaSuccess);
  BOOST_CHECK_EQUAL(cudaFreeHost(HostPinnedPtr<int>(device, 1).release()), cudaSuccess);
}

GPU_TEST(a_pool_of_slabs_allows_ipc) {
  PoolPtr<int> block(MemoryPool(device, {.virtual_memory = false}), 1, stream);
  cudaIpcMemHandle_t handle{};
  BOOST_CHECK_EQUAL(cudaIpcGetMemHandle(&handle, block.get()), cudaSuccess);
}

GPU_TEST(a_pitch_may_exceed_cudas_limit) {
  constexpr std::size_t kPitch = std::size_t{1} << 31;
  PoolPtr<char> wide(pool, kPitch + 1, stream);
  wide.memcpy_2d(std::array<char, 2>{1, 2}, {.rows = 2, .columns = 1, .to_pitch = kPitch});
  check_equal(wide.slice(kPitch, 1).read_to_vec(), {2});
}

BOOST_AUTO_TEST_CASE(another_gpus_memory_leaves_the_current_one_alone,
                     *boost::unit_test::label("cuda") *
                         boost::unit_test::precondition(has_two_gpus)) {
  BOOST_REQUIRE_EQUAL(cudaSetDevice(0), cudaSuccess);
  {
    const OnDevice first(Device::cuda(0));
    const OnDevice second(Device::cuda(1));
    for_each_owner(second, [&](const auto& make) {
      auto there = make(2);
      PoolPtr<int> here(first.pool, 2, first.stream);
      there.fill_async(7, second.stream);
      there.memcpy_to_async(here, first.stream);
      check_equal(here.read_to_vec(), {7, 7});
    });
  }
  int current = -1;
  BOOST_REQUIRE_EQUAL(cudaGetDevice(&current), cudaSuccess);
  BOOST_CHECK_EQUAL(current, 0);
}

GPU_TEST(adopted_managed_memory_is_cloned_and_resized_as_managed) {
  device.make_current();
  void* data = nullptr;
  BOOST_REQUIRE_EQUAL(cudaMallocManaged(&data, sizeof(int)), cudaSuccess);
  auto memory = DevicePtr<int>::adopt(device, static_cast<int*>(data), 1, cudaFree);
  memory.fill(7);
  DevicePtr<int> copy = memory.clone();
  memory.resize(1000);
  copy.resize(2000);
  for (const int* values : {memory.get(), copy.get()}) {
    cudaPointerAttributes attributes{};
    BOOST_REQUIRE_EQUAL(cudaPointerGetAttributes(&attributes, values), cudaSuccess);
    BOOST_REQUIRE_EQUAL(attributes.type, cudaMemoryTypeManaged);
    BOOST_CHECK_EQUAL(*values, 7);
  }
}

GPU_TEST(events_and_graphs_show_their_handles) {
  auto memory = DevicePtr<int>::from_value(device, 0);
  const Graph graph = Graph::capture(stream, [&] { memory.fill_async(7, stream); });
  std::size_t nodes = 0;
  BOOST_REQUIRE_EQUAL(cudaGraphGetNodes(graph.native_definition(), nullptr, &nodes), cudaSuccess);
  BOOST_CHECK_EQUAL(nodes, 1);
  delay(stream);
  BOOST_REQUIRE_EQUAL(cudaGraphLaunch(graph.native(), stream.native()), cudaSuccess);
  const Event launched = stream.record();
  BOOST_REQUIRE_EQUAL(cudaEventSynchronize(launched.native()), cudaSuccess);
  BOOST_CHECK_EQUAL(memory.read_value(), 7);
}

GPU_TEST(a_stream_has_the_nearest_priority_that_there_is) {
  int least = 0;
  int greatest = 0;
  device.make_current();
  BOOST_REQUIRE_EQUAL(cudaDeviceGetStreamPriorityRange(&least, &greatest), cudaSuccess);
  BOOST_CHECK_EQUAL(stream.priority(), 0);
  BOOST_CHECK_EQUAL(Stream(device, {.priority = -1}).priority(), -1);
  BOOST_CHECK_EQUAL(Stream(device, {.priority = -1000}).priority(), greatest);
}

BOOST_AUTO_TEST_SUITE_END()
