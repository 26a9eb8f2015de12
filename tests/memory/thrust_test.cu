#include <cub/device/device_scan.cuh>
#include <thrust/device_vector.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>

#include <tenure/memory/cub.hpp>
#include <tenure/memory/thrust.hpp>

#include "owners.hpp"
#include "support/stall.hpp"

using namespace tenure;
using namespace tenure::testing;

BOOST_AUTO_TEST_SUITE(thrust_and_cub)

GPU_TEST(an_algorithm_runs_on_the_stream_with_scratch_from_the_pool) {
  BOOST_REQUIRE_EQUAL(cudaSetDevice(device.index()), cudaSuccess);
  const std::vector<int> ascending = count_from(0, 100'000);
  DevicePtr<int> numbers(device, ascending.size());
  numbers.fill(0);
  delay(stream);
  {
    const Guard<int> guard = numbers.use_on(stream);
    thrust::sequence(thrust_policy(pool, stream), device_begin(guard), device_end(guard), 99'999,
                     -1);
    thrust::sort(thrust_policy(pool, stream), device_begin(guard), device_end(guard));
  }
  BOOST_CHECK(numbers.read_to_vec() == ascending);
  BOOST_CHECK_GE(pool.stats().peak_bytes, numbers.size_bytes());
  BOOST_CHECK_EQUAL(pool.stats().live_bytes, 0);
}

GPU_TEST(a_device_vector_lives_in_the_pool_after_its_blocks_earlier_work) {
  BOOST_REQUIRE_EQUAL(cudaSetDevice(device.index()), cudaSuccess);
  delay(stream);
  PoolPtr<int>(pool, 100, stream).fill_async(1, stream);
  {
    thrust::device_vector<int, ThrustAllocator<int>> vector(100, 7, {pool, stream});
    stream.synchronize();
    BOOST_CHECK_EQUAL(pool.stats().live_bytes, 400);
    vector.push_back(8);
    BOOST_CHECK_EQUAL(thrust::reduce(vector.begin(), vector.end()), 708);
  }
  BOOST_CHECK_EQUAL(pool.stats().live_bytes, 0);
}

GPU_TEST(cub_gets_scratch_also_in_a_graph) {
  BOOST_REQUIRE_EQUAL(cudaSetDevice(device.index()), cudaSuccess);
  PoolPtr<int> numbers(pool, 100'000, stream);
  numbers.fill_async(1, stream);
  Graph graph = Graph::capture(stream, [&] {
    with_cub_scratch(pool, stream, [&](void* scratch, std::size_t& bytes) {
      return cub::DeviceScan::InclusiveSum(scratch, bytes, numbers.use_on(stream).data(), 100'000,
                                           stream.native());
    });
  });
  graph.launch(stream);
  BOOST_CHECK(numbers.read_to_vec() == count_from(1, 100'000));

  check_throws<DeviceError>(
      [&] {
        with_cub_scratch(pool, stream, [](void*, std::size_t&) { return cudaErrorInvalidValue; });
      },
      "with_cub_scratch: invalid argument");
}

BOOST_AUTO_TEST_CASE(the_cpu_is_refused) {
  const OnDevice cpu(Device::cpu());
  check_throws([&] { std::ignore = thrust_policy(cpu.pool, cpu.stream); }, "needs a GPU");
}

BOOST_AUTO_TEST_SUITE_END()
