// Work on one part of an owner is ordered with the work on the parts that overlap it, and no other.
#include <random>

#include <malloc.h>

#include "owners.hpp"
#include "support/stall.hpp"
#include "tracking/interval_map.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

std::size_t heap_bytes() {
#ifdef _WIN32
  std::size_t bytes = 0;
  for (_HEAPINFO entry{}; _heapwalk(&entry) == _HEAPOK;) {
    if (entry._useflag == _USEDENTRY) bytes += entry._size;
  }
  return bytes;
#else
  return ::mallinfo2().uordblks;
#endif
}

}  // namespace

BOOST_AUTO_TEST_SUITE(ranges)

DEVICE_TEST(disjoint_slices_do_not_wait_for_each_other) {
  const Stream other(device);
  for_each_owner(*this, [&](const auto& make) {
    // Either stream may be the one that a `PoolPtr` was made for.
    for (const auto& [stalled, free] : {std::pair(stream, other), std::pair(other, stream)}) {
      auto memory = make(4);
      memory.fill(0);
      Gate gate(stalled);
      memory.slice(0, 2).fill_async(1, stalled);
      memory.slice(2, 2).fill_async(2, free);
      free.synchronize();
      check_equal(memory.slice(2, 2).read_to_vec(), {2, 2});
      BOOST_CHECK(gate.is_shut());
      gate.open();
      check_equal(memory.read_to_vec(), {1, 1, 2, 2});
    }
  });
}

DEVICE_TEST(slices_that_share_one_element_wait_and_so_does_the_whole) {
  const Stream other(device);
  for_each_owner(*this, [&](const auto& make) {
    auto memory = make(5);
    delay(stream);
    memory.slice(0, 3).fill_async(1, stream);
    memory.slice(2, 3).fill_async(2, other);
    check_equal(memory.read_to_vec(), {1, 1, 2, 2, 2});

    auto seen = make(5);
    delay(other);
    memory.bytes().slice(16, 4).fill_async(std::byte{0}, other);
    memory.memcpy_to_async(seen, stream);
    check_equal(seen.read_to_vec(), {1, 1, 2, 2, 0});
  });
}

DEVICE_TEST(a_write_to_a_part_does_not_hide_the_rest_of_an_earlier_write) {
  const std::array others{Stream(device), Stream(device)};
  DevicePtr<int> memory(device, 3);
  DevicePtr<int> seen(device, 1);
  memory.fill(0);
  delay(stream);
  memory.fill_async(1, stream);
  memory.slice(1, 1).fill_async(2, others[0]);
  memory.slice(2, 1).memcpy_to_async(seen, others[1]);
  BOOST_CHECK_EQUAL(seen.read_value(), 1);
}

DEVICE_TEST(a_consumer_of_many_slices_waits_for_each_alone) {
  constexpr int kSlices = 200;
  const Stream producer(device);
  PoolPtr<int> memory(pool, kSlices, stream);
  DevicePtr<int> seen(device, 1);
  for (int i = 0; i < kSlices; ++i) memory.slice(i, 1).fill_async(i, producer);
  const Gate gate(producer);
  memory.slice(kSlices - 1, 1).memcpy_to_async(seen, stream);
  BOOST_CHECK_EQUAL(seen.read_value(), kSlices - 1);
  BOOST_CHECK(gate.is_shut());
}

DEVICE_TEST(rectangles_side_by_side_do_not_wait_for_each_other) {
  constexpr Copy2D kColumn{.rows = 2, .columns = 1, .to_pitch = 2};
  const Stream other(device);
  DevicePtr<int> matrix(device, 4);
  DevicePtr<int> source(device, 4);
  source.memcpy({1, 2, 3, 4});
  Gate gate(stream);
  source.slice(0, 2).memcpy_2d_to_async(matrix, kColumn, stream);
  source.slice(2, 2).memcpy_2d_to_async(matrix.slice(1, 3), kColumn, other);
  other.synchronize();
  BOOST_CHECK(gate.is_shut());
  gate.open();
  check_equal(matrix.read_to_vec(), {1, 3, 2, 4});
}

DEVICE_TEST(a_graph_is_ordered_by_the_slices_that_it_uses) {
  const Stream other(device);
  DevicePtr<int> memory(device, 2);
  Graph graph = Graph::capture(stream, [&] { memory.slice(0, 1).fill_async(1, stream); });
  graph.launch(stream);
  memory.fill(0);
  Gate gate(stream);
  graph.launch(stream);
  memory.slice(1, 1).fill_async(2, other);
  BOOST_CHECK_EQUAL(memory.read_value(1), 2);
  BOOST_CHECK(gate.is_shut());
  gate.open();
  BOOST_CHECK_EQUAL(memory.read_value(0), 1);
}

DEVICE_TEST(a_million_slices_take_little_memory_and_lose_no_order) {
  constexpr std::size_t kSlices = 1'000'000;
  const Stream other(device);
  PoolPtr<char> memory(pool, 2 * kSlices, stream);
  DevicePtr<char> seen(device, 1);
  memory.fill(0);
  Gate gate(stream);
  memory.slice(0, 1).fill_async(1, stream);

  const std::size_t before = heap_bytes();
  for (std::size_t i = 1; i < kSlices; ++i) std::ignore = memory.slice(2 * i, 1).use_on(stream);
  BOOST_CHECK_LT(heap_bytes(), before + kMiB);

  memory.slice(0, 1).memcpy_to_async(seen, other);
  gate.open();
  BOOST_CHECK_EQUAL(seen.read_value(), 1);
}

BOOST_AUTO_TEST_CASE(an_interval_map_is_bounded_and_never_understates) {
  constexpr std::size_t kBytes = 100'000;
  std::mt19937 engine(1);  // NOLINT(bugprone-random-generator-seed)
  detail::IntervalMap map;
  std::vector<detail::Epoch> model(kBytes);
  std::size_t largest = 0;
  for (detail::Epoch epoch = 1; epoch <= 10'000; ++epoch) {
    const std::size_t begin = engine() % (kBytes - 8);
    const std::size_t end = begin + 1 + (engine() % 8);
    map.reserve(1);
    map.note(begin, end, epoch, 0);
    std::fill_n(&model[begin], end - begin, epoch);
    largest = std::max(largest, map.size());
    if (epoch != 1000 && epoch != 10'000) continue;

    std::size_t wrong = 0;
    for (std::size_t byte = 0; byte < kBytes; ++byte) {
      const detail::Epoch found = map.latest(byte, byte + 1);
      wrong += (epoch == 1000 ? found == model[byte] : found >= model[byte]) ? 0 : 1;
    }
    BOOST_CHECK_EQUAL(wrong, 0);
  }
  BOOST_CHECK_LE(largest, detail::IntervalMap::kMostIntervals);
}

BOOST_AUTO_TEST_SUITE_END()
