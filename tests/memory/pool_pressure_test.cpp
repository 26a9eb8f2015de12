// What a pool does, and whom it makes wait, when memory is short or a stream lags.
#include <future>
#include <thread>

#include "backend/backend.hpp"
#include "owners.hpp"
#include "support/stall.hpp"

using namespace tenure;
using namespace tenure::testing;

BOOST_AUTO_TEST_SUITE(pool_pressure)

DEVICE_TEST(idle_streams_give_up_their_memory_while_another_is_stalled) {
  for (const std::size_t bytes : {std::size_t{256}, 2 * kMiB}) {
    const MemoryPool small(device, {.limit_bytes = 64 * kMiB});
    const Stream asking(device);
    std::vector<PoolPtr<char>> blocks(31);
    std::vector<Stream> idle;
    for (auto& block : blocks) block = {small, bytes, idle.emplace_back(device)};
    PoolPtr<char> busy(small, bytes, stream);
    blocks.clear();

    const Gate gate(stream);
    busy.fill_async(0, stream);
    busy.reset();
    for (const std::size_t asked : {std::size_t{256}, 50 * kMiB}) {
      BOOST_CHECK_EQUAL(PoolPtr<char>(small, asked, asking).size(), asked);
    }
    BOOST_CHECK(gate.is_shut());
  }
}

DEVICE_TEST(a_request_that_is_out_of_memory_waits_for_nothing_and_holds_up_nobody) {
  const Stream failing(device);
  const Stream asking(device);
  PoolPtr<char> busy(pool, 8 * kMiB, stream);
  const Gate gate(stream);
  busy.fill_async(0, stream);
  busy.reset();

  auto hopeless = std::async(std::launch::async,
                             [&] { PoolPtr<char>(pool, std::size_t{4} << 40, failing).reset(); });
  BOOST_CHECK_EQUAL(PoolPtr<char>(pool, 256, asking).size(), 256);
  check_throws<OutOfMemory>([&] { hopeless.get(); }, "requested 4398046511104 bytes");
  BOOST_CHECK(gate.is_shut());
}

DEVICE_TEST(a_request_that_waits_for_memory_holds_up_nobody) {
  const MemoryPool small(device, {.limit_bytes = 64 * kMiB});
  const Stream waiting(device);
  const Stream asking(device);
  PoolPtr<char> busy(small, 40 * kMiB, stream);
  Gate gate(stream);
  busy.fill_async(0, stream);
  busy.reset();

  auto large =
      std::async(std::launch::async, [&] { return PoolPtr<char>(small, 40 * kMiB, waiting); });
  BOOST_CHECK(large.wait_for(std::chrono::milliseconds(20)) == std::future_status::timeout);
  BOOST_CHECK_EQUAL(PoolPtr<char>(small, 256, asking).size(), 256);
  BOOST_CHECK(gate.is_shut());
  gate.open();
  BOOST_CHECK_EQUAL(large.get().size(), 40 * kMiB);
}

DEVICE_TEST(slabs_that_one_thread_waits_to_free_serve_another) {
  const MemoryPool slabs(device, {.limit_bytes = 100 * kMiB, .virtual_memory = false});
  const Stream other(device);
  std::vector<PoolPtr<char>> blocks(2);
  for (auto& block : blocks) block = {slabs, 48 * kMiB, stream};
  const std::array addresses{blocks[0].get(), blocks[1].get()};
  Gate gate(stream);
  blocks.clear();
  check_throws<OutOfMemory>([&] { PoolPtr<char>(slabs, 500 * kMiB, stream).reset(); }, "limit");
  BOOST_CHECK(gate.is_shut());

  const auto ask = [&](std::size_t bytes, const Stream& on) {
    auto block = std::async(std::launch::async, [=] { return PoolPtr<char>(slabs, bytes, on); });
    BOOST_CHECK(block.wait_for(std::chrono::milliseconds(20)) == std::future_status::timeout);
    return block;
  };
  auto large = ask(60 * kMiB, stream);
  auto small = ask(10 * kMiB, other);
  gate.open();
  PoolPtr<char> served = small.get();
  large.wait();
  // Either thread may wake first. If the small block got an old slab, it holds that in place.
  if (std::ranges::count(addresses, served.get()) == 1 &&
      slabs.stats().live_bytes == served.size()) {
    BOOST_CHECK_THROW(large.get(), OutOfMemory);
    served.reset();
    BOOST_CHECK_EQUAL(PoolPtr<char>(slabs, 60 * kMiB, stream).size(), 60 * kMiB);
  } else {
    BOOST_CHECK_EQUAL(large.get().size(), 60 * kMiB);
  }
}

DEVICE_TEST(a_little_out_of_memory_is_refused_without_filling_the_device) {
  const std::size_t free = detail::backend_of(device).obtainable_memory(device);
  auto refused = std::async(std::launch::async,
                            [&] { PoolPtr<char>(pool, free + (1024 * kMiB), stream).reset(); });
  std::size_t least_free = free;
  while (refused.wait_for(std::chrono::microseconds(100)) == std::future_status::timeout) {
    least_free = std::min(least_free, detail::backend_of(device).obtainable_memory(device));
  }
  check_throws<OutOfMemory>([&] { refused.get(); }, "with 0 live and 0 reserved");
  BOOST_CHECK_GT(least_free, free / 2);
  BOOST_CHECK_EQUAL(pool.stats().peak_reserved_bytes, 0);
}

DEVICE_TEST(a_lagging_reader_bounds_the_pool_and_still_reads_the_right_blocks) {
  constexpr int kBlocks = 60;
  constexpr std::size_t kBytes = 64 * kMiB;
  const Stream reader(device);
  DevicePtr<int> seen(device, kBlocks);
  Gate gate(reader);
  for (int number = 0; number < kBlocks; ++number) {
    PoolPtr<int> block(pool, kBytes / sizeof(int), stream);
    block.slice(0, 1).fill_async(number, stream);
    block.memcpy_to_async(seen.slice(number, 1), 1, reader);
  }
  BOOST_CHECK(gate.is_shut());
  BOOST_CHECK_EQUAL(pool.stats().peak_reserved_bytes, kBytes + (256 * kMiB));
  gate.open();
  check_equal(seen.read_to_vec(), count_from(0, kBlocks));
}

DEVICE_TEST(a_lagging_upload_bounds_a_pinned_pool) {
  constexpr int kBlocks = 12;
  constexpr std::size_t kBytes = 64 * kMiB;
  const PinnedPool pinned(device);
  DevicePtr<int> seen(device, kBlocks);
  for (int number = 0; number < kBlocks; ++number) {
    HostPinnedPtr<int> block(pinned, kBytes / sizeof(int));
    block.span()[0] = number;
    delay(stream);
    block.memcpy_to_async(seen.slice(number, 1), 1, stream);
  }
  BOOST_CHECK_LE(pinned.stats().peak_reserved_bytes, kBytes + (256 * kMiB));
  check_equal(seen.read_to_vec(), count_from(0, kBlocks));
}

DEVICE_TEST(blocks_that_one_stream_holds_back_do_not_hide_those_of_another) {
  const Stream stalled(device);
  const Stream prompt(device);
  const Gate gate(stalled);
  for (int round = 0; round < 2000; ++round)
    std::ignore = PoolPtr<char>(pool, 512, stream).read_on(stalled);
  for (int round = 0; round < 500; ++round) {
    PoolPtr<char>(pool, kMiB, stream).slice(0, 1).fill_async(0, prompt);
    prompt.synchronize();
  }
  BOOST_CHECK(gate.is_shut());
  BOOST_CHECK_LE(pool.stats().peak_reserved_bytes, 32 * kMiB);
}

BOOST_AUTO_TEST_SUITE_END()
