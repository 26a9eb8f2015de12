#include "copy/staging.hpp"

#include <future>

#include "owners.hpp"
#include "support/stall.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

constexpr std::size_t kCount = (5 << 20) + 12'345;  // Large enough to be staged, and not round.

bool round_trips(Device device, int first) {
  const std::vector<int> values = count_from(first, kCount);
  DevicePtr<int> memory(device, kCount + 1);
  memory.slice(1, kCount).memcpy(values);
  return memory.slice(1, kCount).read_to_vec() == values;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(staging)

// Copies on the CPU are never staged, so this takes the area itself there, for the sanitizers.
DEVICE_TEST(an_area_moves_every_byte_both_ways) {
  const std::vector<int> values = count_from(1, kCount);
  DevicePtr<int> memory(device, kCount);
  const auto bytes = [](auto* data) {
    return reinterpret_cast<std::byte*>(const_cast<int*>(data));
  };
  detail::StagingArea area(device);
  for (const unsigned threads : {1, 3}) {
    area.configure({.threads = threads, .bytes = 1 << 20});
    memory.fill(0);
    std::vector<int> seen(kCount);
    BOOST_CHECK(area.copy(bytes(memory.get()), bytes(values.data()), memory.size_bytes(), true));
    BOOST_CHECK(area.copy(bytes(seen.data()), bytes(memory.get()), memory.size_bytes(), false));
    BOOST_CHECK(seen == values);
  }
  area.configure({.threads = 0});
  BOOST_CHECK(!area.copy(bytes(memory.get()), bytes(values.data()), memory.size_bytes(), true));
}

DEVICE_TEST(large_copies_work_with_any_setting_and_from_several_threads) {
  for (const StagingOptions options : {StagingOptions{0, 0}, {2, 256 << 10}, {}}) {
    set_staging(device, options);
    auto beside = std::async(std::launch::async, round_trips, device, 1);
    BOOST_CHECK(round_trips(device, 2) && beside.get());
  }
  check_throws([&] { set_staging(device, {4, 1000}); }, "4 threads need 524288 bytes, not 1000");
}

DEVICE_TEST(a_large_download_waits_for_queued_work) {
  DevicePtr<int> memory(device, kCount);
  memory.fill(0);
  delay(stream);
  memory.fill_async(7, stream);
  BOOST_CHECK(memory.read_to_vec() == std::vector(kCount, 7));
}

BOOST_AUTO_TEST_SUITE_END()
