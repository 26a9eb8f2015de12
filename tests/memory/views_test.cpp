// The elements that buffers take, and the views that they convert to.
#include <utility>

#include "owners.hpp"
#include "support/stall.hpp"

using namespace tenure;
using namespace tenure::testing;

static_assert(std::convertible_to<const PoolPtr<int>&, DeviceSlice<const int>>);
static_assert(!std::convertible_to<const PoolPtr<int>&, DeviceSlice<int>>);
static_assert(!std::convertible_to<const DevicePtr<int>&, DeviceSpan<int>>);
static_assert(!std::convertible_to<HostPinnedPtr<int>&, DeviceSpan<int>>);
static_assert(!TriviallyCopyable<std::pair<int, std::string>>);

BOOST_AUTO_TEST_SUITE(views)

DEVICE_TEST(owners_hold_pairs) {
  using Pair = std::pair<int, float>;
  for_each_owner<Pair>(*this, [&](const auto& make) {
    auto memory = make(2);
    memory.memcpy({{1, 2.F}, {3, 4.F}});
    memory.slice(1, 1).fill_async({5, 6.F}, stream);
    BOOST_CHECK((memory.read_to_vec() == std::vector<Pair>{{1, 2.F}, {5, 6.F}}));
  });
}

DEVICE_TEST(an_owner_converts_to_views_that_stay_tracked) {
  const auto first_of_span = [](const DeviceSpan<const int>& values) {
    return values.read_value();
  };
  const auto first_of_slice = [](const DeviceSlice<const int>& values) {
    return values.read_value();
  };
  auto memory = PoolPtr<int>::from_value(pool, 0, stream);
  delay(stream);
  memory.fill_async(1, stream);
  BOOST_CHECK_EQUAL(first_of_span(std::as_const(memory)), 1);

  DeviceSlice<int> writable = memory;
  delay(stream);
  writable.fill_async(2, stream);
  BOOST_CHECK_EQUAL(first_of_slice(memory), 2);
  const PinnedSlice<const int> outlasting = HostPinnedPtr<int>::from_value(device, 3);
  BOOST_CHECK_EQUAL(outlasting.span()[0], 3);
}

DEVICE_TEST(typed_views_of_an_arena_are_tracked_and_checked) {
  PoolPtr<std::byte> arena(pool, 32, stream);
  auto floats = arena.slice(0, 8).as<float>();
  auto doubles = arena.slice(16, 16).as<double>();
  delay(stream);
  floats.fill_async(1.5F, stream);
  doubles.fill_async(2.5, Stream(device));
  check_equal(std::as_const(arena).slice(4, 4).as<float>().read_to_vec(), {1.5});
  check_equal(doubles.read_to_vec(), {2.5, 2.5});
  check_throws([&] { std::ignore = arena.slice(0, 6).as<float>(); }, "not a whole number");
  check_throws([&] { std::ignore = arena.slice(4, 8).as<double>(); }, "alignment of 8 bytes");
}

DEVICE_TEST(one_value_is_read_by_its_index) {
  DevicePtr<bool> flags(device, 2);
  flags.memcpy({false, true});
  BOOST_CHECK(!flags.read_value() && flags.read_value(1));
  check_throws([&] { std::ignore = flags.read_value(2); }, "no element 2 among 2");
}

BOOST_AUTO_TEST_SUITE_END()
