#include <array>
#include <utility>

#include "owners.hpp"
#include "support/stall.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

constexpr std::size_t kSpillLimit = 16 * kMiB;

MemoryPool spilling_pool(Device device) {
  return MemoryPool(device, {.limit_bytes = kSpillLimit, .spills = true});
}

/// Spills all that can be, with owners that are then dropped.
void crowd_out(const MemoryPool& pool, const Stream& stream) {
  std::vector<PoolPtr<char>> crowd(2 * kSpillLimit / kMiB);
  for (auto& block : crowd) {
    block = {pool, kMiB, stream};
    block.fill(-1);
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(spilling)

DEVICE_TEST(owners_may_total_four_times_the_limit) {
  for (const std::size_t count : {25'000U, 1'300'001U}) {
    const MemoryPool small = spilling_pool(device);
    const std::array streams{stream, Stream(device)};
    std::vector<PoolPtr<int>> owners((kSpillLimit / count) + 1);
    std::vector<const int*> addresses;
    for (int index = 0; auto& owner : owners) {
      owner = {small, count, stream};
      owner.fill_async(index++, stream);
      addresses.push_back(owner.get());
    }
    for (std::size_t index = 1; index < owners.size(); ++index) {
      owners[index].memcpy_to_async(owners[index - 1], count / 2, streams.at(index % 2));
    }
    for (std::size_t index = 0; index + 1 < owners.size(); ++index) {
      const std::vector<int> seen = owners[index].read_to_vec();
      BOOST_CHECK_EQUAL(std::count(seen.begin(), seen.end(), index + 1), count / 2);
      BOOST_CHECK_EQUAL(seen.back(), index);
      BOOST_CHECK_EQUAL(owners[index].get(), addresses[index]);
    }
    BOOST_CHECK_GE(small.stats().live_bytes, 4 * kSpillLimit);
    BOOST_CHECK_EQUAL(small.stats().peak_reserved_bytes, kSpillLimit);
    owners.clear();
    small.trim();
    BOOST_CHECK_EQUAL(small.stats().reserved_bytes + small.stats().host_bytes, 0);
  }
}

DEVICE_TEST(large_pages_move_in_pieces) {
  const MemoryPool large(device, {.limit_bytes = 128 * kMiB, .spills = true});
  constexpr std::size_t kMarks = 48;  // One for each MiB.
  const auto place = [](std::size_t mark) { return mark * kMiB / sizeof(int); };
  std::vector<PoolPtr<int>> owners(3);
  for (auto& owner : owners) owner = {large, place(kMarks), stream};
  for (std::size_t mark = 0; mark < kMarks; ++mark)
    owners[0].slice(place(mark), 1).fill(static_cast<int>(mark) + 1);
  for (std::size_t round = 0; round < 4; ++round) {
    owners[round % 3].memcpy_to_async(owners[(round + 1) % 3], stream);
    owners[round % 3].fill_async(0, stream);
  }
  for (std::size_t mark = 0; mark < kMarks; ++mark)
    BOOST_CHECK_EQUAL(owners[1].read_value(place(mark)), mark + 1);
}

DEVICE_TEST(what_is_reached_by_pointers_stays_on_the_device) {
  const MemoryPool small = spilling_pool(device);
  PoolPtr<int> guarded(small, kMiB / 2, stream);
  PoolPtr<int> captured(small, kMiB / 2, stream);
  int* released = PoolPtr<int>(small, kMiB / 2, stream).release();
  auto* raw = static_cast<int*>(small.allocate(2 * kMiB, stream));
  const auto guard = guarded.use_on(stream);
  const Graph graph = Graph::capture(stream, [&] { captured.fill_async(0, stream); });
  const std::array pointers{guard.data(), captured.get(), released, raw};
  for (int* pointer : pointers) DeviceSpan<int>(device, pointer, 1).fill(7);
  crowd_out(small, stream);
  for (int* pointer : pointers)
    BOOST_CHECK_EQUAL(DeviceSpan<int>(device, pointer, 1).read_value(), 7);

  // The work on a raw block ends before its page is taken.
  const Stream other(device);
  DevicePtr<int> seen(device, 1);
  delay(other);
  DeviceSpan<int>(device, raw, 1).memcpy_to_async(seen, other);
  small.deallocate(raw, other);
  small.deallocate(released, stream);
  crowd_out(small, stream);
  BOOST_CHECK_EQUAL(seen.read_value(), 7);
}

DEVICE_TEST(pages_with_no_work_go_first_and_the_rest_wait_for_theirs) {
  const MemoryPool small = spilling_pool(device);
  const Stream stalled(device);
  PoolPtr<int> busy(small, kMiB, stream);
  crowd_out(small, stream);  // Taking pinned memory may wait for the device.
  Gate gate(stalled);
  busy.fill_async(3, stalled);
  std::vector<PoolPtr<char>> others(4);
  for (auto& block : others) {
    block = {small, 4 * kMiB, stream};
    block.fill(0);
  }
  BOOST_CHECK(gate.is_shut());
  delay(stalled);
  busy.slice(0, 1).fill_async(4, stalled);
  gate.open();
  const auto guards =
      std::array{others[0].read_on(stream), others[1].read_on(stream), others[2].read_on(stream)};
  others[3].fill(0);
  check_equal(busy.read_to_vec(2), {4, 3});
}

DEVICE_TEST(an_owner_may_be_as_large_as_the_limit_wherever_the_others_lie) {
  const MemoryPool small = spilling_pool(device);
  const PoolPtr<char> first(small, 3 * kMiB / 2, stream);
  PoolPtr<char> whole(small, kSpillLimit, stream);
  whole.fill(1);
  BOOST_CHECK_EQUAL(whole.read_value(kSpillLimit - 1), 1);
}

DEVICE_TEST(a_handler_may_free_what_cannot_be_spilled) {
  const MemoryPool small = spilling_pool(device);
  void* cached = small.allocate(kSpillLimit, stream);
  small.on_out_of_memory([&](std::size_t /*bytes*/) {
    small.deallocate(cached, stream);
    return std::exchange(cached, nullptr) != nullptr;
  });
  small.deallocate(small.allocate(kMiB, stream), stream);
  BOOST_CHECK(cached == nullptr);
}

DEVICE_TEST(dropped_owners_are_not_copied) {
  const MemoryPool small = spilling_pool(device);
  for (std::size_t size = 1; size <= 14; ++size)
    PoolPtr<char>(small, size * kMiB, Stream(device)).fill(0);
  BOOST_CHECK_EQUAL(small.stats().host_bytes, 0);
}

DEVICE_TEST(too_much_in_use_at_once_is_refused_and_loses_nothing) {
  const MemoryPool small = spilling_pool(device);
  PoolPtr<char> first(small, 10 * kMiB, stream);
  PoolPtr<char> second(small, 10 * kMiB, stream);
  first.fill(1);
  second.fill(2);
  check_throws<OutOfMemory>([&] { first.memcpy_to_async(second, stream); },
                            "in use need 20971520 bytes");
  BOOST_CHECK(first.read_to_vec() == std::vector<char>(10 * kMiB, 1));
  BOOST_CHECK(second.read_to_vec() == std::vector<char>(10 * kMiB, 2));
  check_throws<OutOfMemory>([&] { PoolPtr<char>(small, kSpillLimit + 1, stream).reset(); },
                            "limit");

  check_throws([&] { MemoryPool(device, {.limit_bytes = kMiB, .spills = true}); }, "at least");
  check_throws([&] { MemoryPool(device, {.initial_bytes = 1, .spills = true}); }, "initial_bytes");
  check_throws([&] { MemoryPool(device, {.debug = true, .spills = true}); }, "spills needs");
  check_throws([&] { PinnedPool(device, {.peer_access = true}); }, "peer_access needs");
}

BOOST_AUTO_TEST_SUITE_END()
