#include <optional>

#include "support/stall.hpp"
#include "support/testing.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {
constexpr std::size_t kMiB = 1 << 20;
}

BOOST_AUTO_TEST_SUITE(pools)

DEVICE_TEST(stats_follow_the_blocks) {
  PoolPtr<char> first(pool, 1000, stream);
  const PoolPtr<int> second(pool, 10, stream);
  first.reset();
  const PoolStats stats = pool.stats();
  BOOST_CHECK_EQUAL(stats.live_bytes, 40);
  BOOST_CHECK_EQUAL(stats.peak_bytes, 1040);
  BOOST_CHECK_EQUAL(stats.allocations, 2);
  BOOST_CHECK_GE(stats.reserved_bytes, 1040);
  BOOST_CHECK(second.pool() == pool && second.stream() == stream);
  check_throws([&] { std::ignore = first.pool(); }, "default-made, reset or moved from");
}

DEVICE_TEST(reserved_memory_stays_level_until_it_is_trimmed) {
  std::size_t level = 0;
  for (int round = 0; round < 1000; ++round) {
    PoolPtr<char>(pool, 3 * kMiB, stream).slice(0, 1).fill_async(1, stream);
    stream.synchronize();
    if (round == 0) level = pool.stats().reserved_bytes;
  }
  BOOST_CHECK_EQUAL(pool.stats().reserved_bytes, level);
  pool.trim();
  BOOST_CHECK_EQUAL(pool.stats().reserved_bytes, 0);
}

DEVICE_TEST(trim_spares_live_blocks) {
  const auto kept = PoolPtr<int>::from_value(pool, 7, stream);
  pool.trim();
  BOOST_CHECK_GT(pool.stats().reserved_bytes, 0);
  check_equal(kept.read_to_vec(), {7});
}

DEVICE_TEST(a_busy_stream_reuses_its_own_blocks_at_once) {
  PoolPtr<int> first(pool, 100, stream);
  const int* address = first.get();
  const Gate gate(stream);
  first.fill_async(0, stream);
  first.reset();
  BOOST_CHECK_EQUAL(PoolPtr<int>(pool, 100, stream).get(), address);
  BOOST_CHECK(gate.is_shut());
}

DEVICE_TEST(a_block_that_another_stream_uses_is_held_back) {
  const Stream other(device);
  PoolPtr<int> shared(pool, 100, stream);
  const int* address = shared.get();
  const Gate gate(other);
  shared.fill_async(0, other);
  shared.reset();
  BOOST_CHECK_NE(PoolPtr<int>(pool, 100, stream).get(), address);
  BOOST_CHECK(gate.is_shut());
}

DEVICE_TEST(freed_neighbours_merge_and_serve_other_streams) {
  const MemoryPool small(device, {.initial_bytes = kMiB, .limit_bytes = kMiB});
  std::vector<PoolPtr<char>> parts(16);
  for (auto& part : parts) part = {small, kMiB / 16, stream};
  delay(stream);
  parts.clear();
  BOOST_CHECK_EQUAL(PoolPtr<char>(small, kMiB, Stream(device)).size(), kMiB);
}

DEVICE_TEST(the_limit_is_kept_and_named) {
  const MemoryPool small(device, {.limit_bytes = 4096});
  const PoolPtr<char> held(small, 3000, stream);
  check_throws<OutOfMemory>(
      [&] { const PoolPtr<char> more(small, 2000, stream); },
      "requested 2000 bytes with 3000 live and 4096 reserved; the pool's limit is 4096");
  BOOST_CHECK_EQUAL(PoolPtr<char>(small, 1000, stream).size(), 1000);
  check_throws([&] { const MemoryPool wrong(device, {.initial_bytes = 2, .limit_bytes = 1}); },
               "exceeds limit_bytes");
}

DEVICE_TEST(a_block_keeps_its_pool_and_stream_alive) {
  const auto orphan = PoolPtr<int>::from_value(MemoryPool(device), 7, Stream(device));
  check_equal(orphan.clone().read_to_vec(), {7});
}

GPU_TEST(the_stream_must_be_on_the_pools_device) {
  check_throws([&] { const PoolPtr<int> mixed(pool, 1, Stream(Device::cpu())); },
               "but the stream is on cpu");
}

BOOST_AUTO_TEST_SUITE_END()
