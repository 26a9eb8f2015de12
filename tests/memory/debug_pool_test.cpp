#include <sstream>

#include "support/stall.hpp"
#include "support/testing.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

/// Writes one element wherever it is told to, as a faulty kernel would.
void stray_write(const OnDevice& on, int* address) {
  DeviceSpan<int>(on.device, address, 1).fill_async(0, on.stream);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(debug_pools)

DEVICE_TEST(find_nothing_in_correct_code) {
  const MemoryPool checked(device, {.debug = true});
  const Stream other(device);
  auto block = PoolPtr<int>::from_value(checked, 1, stream);
  block.resize(100);
  delay(other);
  block.fill_async(2, other);
  delay(stream);
  Graph::capture(stream, [&] {
    PoolPtr<int>::from_value(checked, 3, stream).reset();
  }).launch(stream);
  block.reset();
  stream.synchronize();
  BOOST_CHECK_NO_THROW(checked.check());
  BOOST_CHECK_EQUAL(checked.stats().live_bytes, 0);
  BOOST_CHECK_EQUAL(checked.stats().peak_bytes, 404);
}

DEVICE_TEST(find_a_write_one_element_outside_a_block) {
  const MemoryPool checked(device, {.debug = true});
  PoolPtr<int> block(checked, 10, stream);
  const std::string place = "debug_pool_test.cpp:" + std::to_string(__LINE__ - 1);
  stray_write(*this, block.get() - 1);
  stream.synchronize();
  check_throws<MemoryCorruption>([&] { checked.check(); },
                                 "an underrun at byte -4 of the 40 bytes");
  BOOST_CHECK_NO_THROW(checked.check());

  delay(stream);
  stray_write(*this, block.get() + 10);
  block.reset();
  check_throws<MemoryCorruption>([&] { checked.check(); }, place);
}

DEVICE_TEST(find_a_write_after_free_also_past_a_trim) {
  const MemoryPool checked(device, {.debug = true});
  for (const bool trims : {false, true}) {
    int* stale = PoolPtr<int>(checked, 10, stream).get();
    stray_write(*this, stale + 2);
    stream.synchronize();
    if (trims) checked.trim();
    check_throws<MemoryCorruption>([&] { checked.check(); }, "a write after free at byte 8");
  }
}

DEVICE_TEST(watch_pinned_memory_too) {
  const PinnedPool checked(device, {.debug = true});
  HostPinnedPtr<char> block(checked, 3);
  block.get()[3] = 0;
  check_throws<MemoryCorruption>([&] { checked.check(); }, "an overrun at byte 3");
}

DEVICE_TEST(list_live_blocks_with_their_call_sites) {
  const MemoryPool checked(device, {.debug = true});
  const PoolPtr<int> kept(checked, 10, stream);
  void* raw = checked.allocate(7, stream);
  const int line = __LINE__ - 1;
  kept.clone().reset();

  const std::vector<LiveBlock> blocks = checked.live_blocks();
  BOOST_REQUIRE_EQUAL(blocks.size(), 2);
  BOOST_CHECK(blocks[0].address == kept.get() && blocks[0].made_at.line == line - 1);
  std::ostringstream text;
  text << blocks[1];
  BOOST_CHECK_EQUAL(text.str(), "7 bytes made at " __FILE__ ":" + std::to_string(line));
  checked.deallocate(raw, stream);

  check_throws([&] { std::ignore = pool.live_blocks(); }, "without the debug option");
  check_throws([&] { pool.check(); }, "without the debug option");
}

DEVICE_TEST(keep_their_limit) {
  const MemoryPool checked(device, {.limit_bytes = 1000, .debug = true});
  PoolPtr<char>(checked, 600, stream).reset();
  const PoolPtr<char> second(checked, 600, stream);
  check_throws<OutOfMemory>([&] { PoolPtr<char>(checked, 600, stream).reset(); }, "limit is 1000");
}

BOOST_AUTO_TEST_SUITE_END()
