#define LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE
#include <tenure/memory/cccl.hpp>

#include "support/stall.hpp"
#include "support/testing.hpp"

using namespace tenure;
using namespace tenure::testing;

#if CCCL_VERSION < 3'001'000
static_assert(cuda::mr::async_resource_with<PoolResource, cuda::mr::device_accessible>);
#else
static_assert(cuda::mr::resource_with<PoolResource, cuda::mr::device_accessible>);
#endif

BOOST_AUTO_TEST_SUITE(cccl)

GPU_TEST(a_resource_keeps_stream_order) {
  const PoolResource resource(pool);
  DevicePtr<int> seen(device, 1);
  auto* first = static_cast<int*>(resource.allocate_sync(4));
  DeviceSpan<int> span(device, first, 1);
  span.fill(1);
  delay(stream);
  span.memcpy_to_async(seen, stream);
  resource.deallocate_async(first, 4, 4, stream.native());

  auto* second = static_cast<int*>(resource.allocate(4, 4));
  DeviceSpan<int>(device, second, 1).fill(2);
  check_equal(seen.read_to_vec(), {1});
  resource.deallocate(second, 4, 4);

  const cuda::stream_ref zero(cudaStream_t{});
  void* third = resource.allocate(zero, 100);
  BOOST_CHECK_EQUAL(pool.stats().live_bytes, 100);
  resource.deallocate(zero, third, 100);
  BOOST_CHECK_EQUAL(pool.stats().live_bytes, 0);
}

GPU_TEST(resources_compare_by_pool_and_heed_an_alignment) {
  BOOST_CHECK(PoolResource(pool) == PoolResource(pool));
  BOOST_CHECK(PoolResource(pool) != PoolResource(MemoryPool(device)));
  const PoolResource resource(pool);
  for (void* data : {resource.allocate_sync(4, 4096), resource.allocate_sync(4, 4096)}) {
    BOOST_CHECK_EQUAL(reinterpret_cast<std::uintptr_t>(data) % 4096, 0);
    resource.deallocate_sync(data, 4, 4096);
  }
  check_throws([&] { std::ignore = resource.allocate_sync(4, 2 * kMaxAlignment); },
               "align to 4194304");
}

GPU_TEST(a_pool_stands_on_any_resource) {
  {
    const MemoryPool upper = MemoryPool::on_top_of(memory_source(PoolResource(pool)), device);
    BOOST_CHECK_EQUAL(PoolPtr<int>::from_value(upper, 7, stream).read_value(), 7);
    BOOST_CHECK_EQUAL(pool.stats().live_bytes, upper.stats().reserved_bytes);
    BOOST_CHECK_THROW(PoolPtr<char>(upper, std::size_t{1} << 40, stream), OutOfMemory);
  }
  BOOST_CHECK_EQUAL(pool.stats().live_bytes, 0);
}

BOOST_AUTO_TEST_SUITE_END()
