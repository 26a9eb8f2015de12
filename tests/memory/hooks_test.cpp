// What a program can put around a pool: a handler, a source, and new peaks.
#include <map>

#include "owners.hpp"
#include "support/stall.hpp"

using namespace tenure;
using namespace tenure::testing;

BOOST_AUTO_TEST_SUITE(hooks)

DEVICE_TEST(a_handler_frees_memory_until_the_request_fits) {
  for (const bool debug : {false, true}) {
    const MemoryPool small(device, {.limit_bytes = 16 * kMiB, .debug = debug});
    std::vector<PoolPtr<char>> cache(4);
    for (auto& block : cache) block = {small, 4 * kMiB, stream};
    std::vector<std::size_t> asked;
    small.on_out_of_memory([&](std::size_t bytes) {
      asked.push_back(bytes);
      BOOST_CHECK_THROW(PoolPtr<char>(small, 20 * kMiB, stream), OutOfMemory);  // No second call.
      if (cache.empty()) return false;
      cache.pop_back();
      return true;
    });
    const PoolPtr<char> large(small, 8 * kMiB, stream);
    check_equal(asked, {8 * kMiB, 8 * kMiB});
    check_throws<OutOfMemory>([&] { std::ignore = small.allocate(10 * kMiB, stream); }, "limit");
    BOOST_CHECK_EQUAL(asked.size(), 5);

    small.on_out_of_memory([](std::size_t) -> bool { throw std::range_error("mine"); });
    BOOST_CHECK_THROW(PoolPtr<char>(small, 10 * kMiB, stream), std::range_error);
    small.on_out_of_memory({});
    BOOST_CHECK_THROW(PoolPtr<char>(small, 10 * kMiB, stream), OutOfMemory);
  }
}

DEVICE_TEST(a_source_gets_its_slabs_back_once_their_work_has_ended) {
  // It hands out addresses that are aligned to 256 bytes and no more.
  std::map<void*, DevicePtr<char>> lent;
  const MemorySource source{[&](std::size_t bytes) -> void* {
                              if (bytes > 10 * kMiB) throw std::bad_alloc();
                              DevicePtr<char> slab(device, bytes + 256);
                              void* data = slab.get() + 256;
                              lent.emplace(data, std::move(slab));
                              return data;
                            },
                            [&](void* data, std::size_t bytes) {
                              BOOST_CHECK_EQUAL(lent.at(data).size(), bytes + 256);
                              lent.at(data).fill(0);
                              lent.erase(data);
                            }};
  DevicePtr<int> seen(device, 1);
  {
    const MemoryPool upper = MemoryPool::on_top_of(source, device);
    auto block = PoolPtr<int>::from_value(upper, 7, stream);
    BOOST_CHECK_EQUAL(reinterpret_cast<std::uintptr_t>(block.get()) % kDefaultAlignment, 0);
    PoolPtr<char>(upper, 5 * kMiB, stream).reset();
    BOOST_CHECK_EQUAL(lent.size(), 2);
    upper.trim();
    BOOST_CHECK_EQUAL(lent.size(), 1);
    check_throws<OutOfMemory>([&] { PoolPtr<char>(upper, 11 * kMiB, stream).reset(); },
                              "requested");
    check_throws([&] { upper.sleep(); }, "no virtual memory");
    delay(stream);
    block.memcpy_to_async(seen, stream);
  }
  BOOST_CHECK(lent.empty());
  BOOST_CHECK_EQUAL(seen.read_value(), 7);
  check_throws([&] { std::ignore = MemoryPool::on_top_of({}, device); }, "both its functions");
  check_throws([&] { std::ignore = MemoryPool::on_top_of(source, device, {.debug = true}); },
               "debug");
}

DEVICE_TEST(peaks_can_be_reset) {
  for (const PoolOptions& options : {PoolOptions{}, {.debug = true}, {.spills = true}}) {
    const MemoryPool own(device, options);
    const Stream other(device);
    const PoolPtr<char> kept(own, 1000, stream);
    PoolPtr<char>(own, 8 * kMiB, other).fill(0);
    own.trim();
    own.reset_peak();
    BOOST_CHECK_EQUAL(own.stats().peak_bytes, 1000);
    BOOST_CHECK_EQUAL(own.stats().peak_reserved_bytes, own.stats().reserved_bytes);
    for (const Stream& on : {stream, other}) PoolPtr<char>(own, 500, on).reset();
    BOOST_CHECK_EQUAL(own.stats().peak_bytes, 1500);
  }
}

BOOST_AUTO_TEST_SUITE_END()
