// Owners order the work on their memory by themselves, across streams and with the host.
#include <algorithm>
#include <thread>

#include "owners.hpp"
#include "support/stall.hpp"

using namespace tenure;
using namespace tenure::testing;

BOOST_AUTO_TEST_SUITE(ordering)

DEVICE_TEST(a_blocking_upload_is_complete_when_it_returns) {
  const std::vector<int> values = count_from(0, 1 << 20);
  DevicePtr<int> memory(device, values.size());
  HostPinnedPtr<int> seen(device, values.size());
  memory.memcpy(values);
  DeviceSpan<int>(device, memory.get(), memory.size()).memcpy_to_async(seen, stream);
  BOOST_CHECK(std::ranges::equal(seen.span(), values));
}

DEVICE_TEST(a_read_follows_a_write_on_another_stream) {
  const Stream other(device);
  for_each_owner(*this, [&](const auto& make) {
    auto shared = make(2);
    auto seen = make(2);
    shared.fill(0);
    delay(stream);
    shared.slice(1, 1).fill_async(1, stream);
    shared.memcpy_to_async(seen, other);
    check_equal(seen.read_to_vec(), {0, 1});
  });
}

DEVICE_TEST(a_write_follows_reads_and_writes_on_another_stream) {
  const Stream other(device);
  for_each_owner(*this, [&](const auto& make) {
    auto shared = make(1);
    auto seen = make(1);
    shared.fill(1);
    delay(stream);
    shared.memcpy_to_async(seen, stream);
    shared.fill_async(2, other);
    check_equal(seen.read_to_vec(), {1});

    delay(other);
    shared.fill_async(3, other);
    shared.fill_async(4, stream);
    other.synchronize();
    check_equal(shared.read_to_vec(), {4});
  });
}

DEVICE_TEST(readers_do_not_wait_for_each_other) {
  const Stream other(device);
  const auto shared = DevicePtr<int>::from_value(device, 7);
  DevicePtr<int> late(device, 1);
  DevicePtr<int> early(device, 1);
  const Gate gate(stream);
  shared.memcpy_to_async(late, stream);
  shared.memcpy_to_async(early, other);
  check_equal(early.read_to_vec(), {7});
  BOOST_CHECK(gate.is_shut());
}

DEVICE_TEST(the_host_waits_for_queued_work) {
  auto memory = DevicePtr<int>::from_value(device, 1);
  auto pinned = HostPinnedPtr<int>::from_value(device, 0);
  delay(stream);
  memory.memcpy_to_async(pinned, stream);
  BOOST_CHECK_EQUAL(pinned.span()[0], 1);

  pinned.span()[0] = 2;
  delay(stream);
  pinned.memcpy_to_async(memory, stream);
  pinned.span()[0] = 3;
  check_equal(memory.read_to_vec(), {2});
}

DEVICE_TEST(pinned_memory_waits_for_its_own_work_alone) {
  const auto memory = DevicePtr<int>::from_value(device, 1);
  HostPinnedPtr<int> pinned(device, 1);
  memory.memcpy_to_async(pinned, stream);
  const Gate gate(stream);
  BOOST_CHECK_EQUAL(pinned.span()[0], 1);
  BOOST_CHECK(gate.is_shut());
}

DEVICE_TEST(a_guard_covers_a_host_function) {
  auto pinned = HostPinnedPtr<int>::from_value(device, 1);
  delay(stream);
  {
    const Guard<int> guard = pinned.use_on(stream);
    stream.enqueue([value = guard.data()] { *value += 10; });
  }
  BOOST_CHECK_EQUAL(pinned.span()[0], 11);
}

DEVICE_TEST(memory_dropped_during_a_copy_outlives_it) {
  const Stream other(device);
  for_each_owner(*this, [&](const auto& make) {
    DevicePtr<int> seen(device, 1000);
    auto source = make(1000);
    source.fill(1);
    delay(other);
    source.memcpy_to_async(seen, other);
    source.reset();

    auto next = make(1000);
    next.fill_async(2, stream);
    check_equal(seen.read_to_vec(), std::vector(1000, 1));
  });
}

DEVICE_TEST(an_owner_may_be_dropped_in_a_host_function) {
  for_each_owner(*this, [&](const auto& make) {
    const auto owner = std::make_shared<decltype(make(1))>(make(1));
    owner->fill_async(1, stream);
    stream.enqueue([owner] { (*owner).reset(); });
    stream.synchronize();
    BOOST_CHECK(owner->empty());
  });
  BOOST_CHECK_EQUAL(pool.stats().live_bytes, 0);
}

DEVICE_TEST(a_drop_that_was_put_off_does_not_stall_an_idle_stream) {
  const Stream idle(device);
  const auto owner = std::make_shared<DevicePtr<int>>(device, 1);
  owner->fill_async(1, stream);
  stream.enqueue([owner] { *owner = {}; });
  const Event dropped = stream.record();
  const Gate gate(stream);
  dropped.synchronize();
  idle.synchronize();
  BOOST_CHECK(gate.is_shut());
}

DEVICE_TEST(drops_that_were_put_off_do_not_pile_up) {
  for (int job = 0; job < 50; ++job) {
    Event done;
    std::promise<void> left;
    {
      const Stream own(device);
      own.enqueue([last = std::make_shared<PoolPtr<int>>(pool, 1, own),
                   has_left = left.get_future().share()] { has_left.wait(); });
      done = own.record();
    }
    left.set_value();
    done.synchronize();
  }
  BOOST_CHECK_LE(pool.stats().peak_reserved_bytes, 8 << 20);
}

DEVICE_TEST(threads_share_a_pool_without_sharing_blocks) {
  std::vector<int> mistakes(4);
  const auto work = [&](int id) {
    const Stream own(device);
    for (std::size_t round = 1; round <= 100; ++round) {
      PoolPtr<int> first(pool, 37 * round, own);
      PoolPtr<int> second(pool, first.size(), own);
      first.fill_async(id, own);
      first.memcpy_to_async(second, round % 3 == 0 ? stream : own);
      first.reset();
      if (second.read_to_vec() != std::vector(second.size(), id)) ++mistakes[id];
    }
  };
  {
    const std::array threads{std::jthread(work, 0), std::jthread(work, 1), std::jthread(work, 2),
                             std::jthread(work, 3)};
  }
  check_equal(mistakes, {0, 0, 0, 0});
  BOOST_CHECK_EQUAL(pool.stats().live_bytes, 0);
}

BOOST_AUTO_TEST_SUITE_END()
