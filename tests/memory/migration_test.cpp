// Moving a code base over one buffer at a time: raw blocks, adopting, releasing and resizing.
#include <cstdlib>

#include "owners.hpp"
#include "support/stall.hpp"

using namespace tenure;
using namespace tenure::testing;

BOOST_AUTO_TEST_SUITE(migration)

DEVICE_TEST(a_raw_block_is_reused_after_the_stream_that_frees_it) {
  const Stream other(device);
  DevicePtr<int> seen(device, 1);
  auto* raw = static_cast<int*>(pool.allocate(sizeof(int), stream));
  DeviceSpan<int> span(device, raw, 1);
  span.fill(1);
  BOOST_CHECK_EQUAL(pool.stats().live_bytes, sizeof(int));

  delay(other);
  span.memcpy_to_async(seen, other);
  pool.deallocate(raw, other);
  const auto next = PoolPtr<int>::from_value(pool, 2, stream);
  check_equal(seen.read_to_vec(), {1});
  BOOST_CHECK_EQUAL(pool.stats().live_bytes, sizeof(int));
}

DEVICE_TEST(freeing_a_raw_block_makes_no_stream_wait) {
  const Stream other(device);
  void* raw = pool.allocate(4, stream);
  const Gate gate(stream);
  pool.deallocate(raw, other);
  other.synchronize();
  BOOST_CHECK(gate.is_shut());
}

DEVICE_TEST(a_raw_block_freed_in_a_capture_still_follows_earlier_work) {
  const Stream other(device);
  void* raw = pool.allocate(4, stream);
  const Gate gate(other);
  std::ignore = Graph::capture(other, [&] { pool.deallocate(raw, other); });
  BOOST_CHECK_NE(PoolPtr<int>(pool, 1, stream).get(), raw);
}

DEVICE_TEST(a_wrong_raw_pointer_is_refused) {
  PoolPtr<int> owned(pool, 1, stream);
  void* raw = pool.allocate(4, stream);
  check_throws([&] { MemoryPool(device).deallocate(raw, stream); }, "not a raw block of this pool");
  pool.deallocate(raw, stream);
  check_throws([&] { pool.deallocate(raw, stream); }, "was freed before");
  check_throws([&] { pool.deallocate(owned.get(), stream); }, "not a raw block");
  BOOST_CHECK_EQUAL(pool.allocate(0, stream), nullptr);
  BOOST_CHECK_NO_THROW(pool.deallocate(nullptr, stream));
}

DEVICE_TEST(an_adopted_pointer_is_deleted_once_after_its_work) {
  DevicePtr<int> real(device, 1);
  real.fill(0);
  std::vector<int> seen_by_deleter;
  auto move_only = std::make_unique<int>();
  auto adopted =
      DevicePtr<int>::adopt(device, real.get(), 1, [&, kept = std::move(move_only)](int* data) {
        seen_by_deleter.push_back(DeviceSpan<int>(device, data, 1).read_to_vec().front());
      });
  auto view = adopted.slice(0, 1);
  adopted.reset();
  delay(stream);
  view.fill_async(7, stream);
  BOOST_CHECK(seen_by_deleter.empty());
  view = {};
  check_equal(seen_by_deleter, {7});
}

DEVICE_TEST(release_waits_and_does_not_delete) {
  HostPinnedPtr<int> real(device, 1);
  real.fill(0);
  int deletions = 0;
  auto adopted = HostPinnedPtr<int>::adopt(device, real.get(), 1, [&](int*) { ++deletions; });
  {
    const auto view = adopted.slice(0, 1);
    check_throws([&] { std::ignore = adopted.release(); }, "a view, guard or graph shares");
  }
  delay(stream);
  adopted.fill_async(7, stream);
  BOOST_CHECK_EQUAL(*adopted.release(), 7);
  BOOST_CHECK(adopted.empty() && deletions == 0 && adopted.release() == nullptr);

  HostPinnedPtr<int> pooled(PinnedPool(device), 1);
  check_throws([&] { std::ignore = pooled.release(); }, "belongs to a PinnedPool");
}

BOOST_AUTO_TEST_CASE(released_cpu_memory_goes_to_free) {
  int* data = DevicePtr<int>::from_value(Device::cpu(), 7).release();
  BOOST_CHECK_EQUAL(*data, 7);
  std::free(data);
}

DEVICE_TEST(a_released_pool_block_is_ready_for_its_stream) {
  const Stream other(device);
  auto owner = PoolPtr<int>::from_value(pool, 0, stream);
  delay(other);
  owner.fill_async(7, other);
  int* raw = owner.release();
  stream.synchronize();
  check_equal(DeviceSpan<int>(device, raw, 1).read_to_vec(), {7});
  pool.deallocate(raw, stream);
  BOOST_CHECK_EQUAL(pool.stats().live_bytes, 0);
}

DEVICE_TEST(resize_keeps_the_first_elements) {
  const Stream other(device);
  for_each_owner(*this, [&](const auto& make) {
    auto owner = make(0);
    owner.resize(2);
    delay(other);
    owner.fill_async(7, other);
    const auto old_view = owner.slice(0, 2);
    owner.resize(1000);
    check_equal(owner.read_to_vec(2), {7, 7});
    owner.fill(8);
    owner.resize(3);
    check_throws<OutOfMemory>([&] { owner.resize(SIZE_MAX); }, "address space");
    check_equal(owner.read_to_vec(), {8, 8, 8});
    check_equal(old_view.read_to_vec(), {7, 7});

    owner.reset();
    check_throws([&] { owner.resize(1); }, "default-made, reset or moved from");
  });
}

DEVICE_TEST(pooled_pinned_memory_stays_in_its_pool) {
  const PinnedPool pinned(device);
  HostPinnedPtr<char> owner(pinned, 10);
  owner.resize(100);
  const auto clone = owner.clone();
  BOOST_CHECK_EQUAL(pinned.stats().live_bytes, 200);
}

BOOST_AUTO_TEST_SUITE_END()
