#include "owners.hpp"

#include <array>
#include <cstdint>
#include <sstream>
#include <thread>
#include <utility>

using namespace tenure;
using namespace tenure::testing;

namespace {

template <class Owner>
constexpr bool kMoveOnly =
    std::is_nothrow_move_constructible_v<Owner> && std::is_nothrow_move_assignable_v<Owner> &&
    !std::is_copy_constructible_v<Owner> && !std::is_copy_assignable_v<Owner>;
static_assert(kMoveOnly<DevicePtr<int>> && kMoveOnly<HostPinnedPtr<int>> &&
              kMoveOnly<PoolPtr<int>>);

template <class From, class To>
concept Copies = requires(From from, To to) { from.memcpy_to(to); };
static_assert(Copies<DevicePtr<int>, PoolPtr<int>> && Copies<DevicePtr<int>, std::vector<int>>);
static_assert(!Copies<DevicePtr<int>, PoolPtr<float>>);
static_assert(!Copies<DevicePtr<int>, const PoolPtr<int>>);

template <class From, class To>
concept CopiesAsync = requires(From from, To to, Stream on) { from.memcpy_to_async(to, on); };
static_assert(CopiesAsync<DevicePtr<int>, HostPinnedPtr<int>>);
static_assert(!CopiesAsync<DevicePtr<int>, std::vector<int>>);

template <class Owner>
concept ReadableOnHost = requires(Owner owner) { owner.span(); } ||
                         requires(Owner owner) { *owner; } || requires(Owner owner) { owner[0]; };
static_assert(ReadableOnHost<HostPinnedPtr<int>>);
static_assert(!ReadableOnHost<DevicePtr<int>> && !ReadableOnHost<PoolPtr<int>>);

static_assert(std::is_same_v<decltype(std::declval<const DevicePtr<int>&>().get()), const int*>);
static_assert(!Ownable<std::string>);

template <class Printable>
std::string printed(const Printable& value) {
  std::ostringstream out;
  out << value;
  return out.str();
}

/// Fills a slice that starts one element in, and checks it and both its neighbours.
template <std::size_t Bytes>
void check_fill(const OnDevice& on) {
  using Item = std::array<std::uint8_t, Bytes>;
  Item item{};
  std::iota(item.begin(), item.end(), std::uint8_t{1});
  constexpr std::size_t kCount = 1001;
  std::vector<Item> expected(kCount + 2, item);
  expected.front() = expected.back() = Item{};

  for_each_owner<Item>(on, [&](const auto& make) {
    auto owner = make(kCount + 2);
    owner.fill({});
    owner.slice(1, kCount).fill(item);
    BOOST_CHECK(owner.read_to_vec() == expected);
    owner.fill_async({}, on.stream);
    owner.slice(1, kCount).fill_async(item, on.stream);
    BOOST_CHECK(owner.read_to_vec() == expected);
  });
}

}  // namespace

BOOST_AUTO_TEST_SUITE(owners)

DEVICE_TEST(know_their_size_and_are_aligned) {
  for_each_owner<double>(*this, [&](const auto& make) {
    const auto first = make(3);
    const auto second = make(5);
    BOOST_CHECK_EQUAL(second.size(), 5);
    BOOST_CHECK_EQUAL(second.size_bytes(), 40);
    BOOST_CHECK_EQUAL(second.device(), device);
    BOOST_CHECK_EQUAL(reinterpret_cast<std::uintptr_t>(first.get()) % 256, 0);
    BOOST_CHECK_EQUAL(reinterpret_cast<std::uintptr_t>(second.get()) % 256, 0);
  });
}

DEVICE_TEST(moving_hands_over_the_memory) {
  for_each_owner(*this, [](const auto& make) {
    auto first = make(3);
    first.memcpy({1, 2, 3});
    const int* address = first.get();
    auto second = std::move(first);
    BOOST_CHECK_EQUAL(second.get(), address);
    // NOLINTNEXTLINE(*-use-after-move,*.Move): the state after a move is promised.
    BOOST_CHECK(first.empty() && first.get() == nullptr && first.clone().read_to_vec().empty());

    auto& itself = second;
    second = std::move(itself);
    check_equal(second.read_to_vec(), {1, 2, 3});
    second.reset();
    BOOST_CHECK(second.empty() && second.get() == nullptr);
  });
}

DEVICE_TEST(empty_ones_are_harmless) {
  for_each_owner(*this, [&](const auto& make) {
    auto empty = make(0);
    empty.fill(1);
    BOOST_CHECK_EQUAL(empty.memcpy(std::vector<int>()), 0);
    BOOST_CHECK_EQUAL(empty.memcpy_to_async(make(0), stream), 0);
    BOOST_CHECK_EQUAL(empty.use_on(stream).size(), 0);
    BOOST_CHECK(empty.clone().read_to_vec().empty());
  });
}

DEVICE_TEST(a_clone_is_independent) {
  for_each_owner(*this, [](const auto& make) {
    auto original = make(3);
    original.memcpy({1, 2, 3});
    const auto clone = original.clone();
    original.fill(9);
    check_equal(clone.read_to_vec(), {1, 2, 3});
  });
}

DEVICE_TEST(from_value_holds_one_element) {
  check_equal(DevicePtr<double>::from_value(device, 1.5).read_to_vec(), {1.5});
  check_equal(HostPinnedPtr<double>::from_value(device, 2.5).read_to_vec(), {2.5});
  check_equal(PoolPtr<double>::from_value(pool, 3.5, stream).read_to_vec(), {3.5});
  BOOST_CHECK(DevicePtr<bool>::from_value(device, true).read_to_vec() == std::vector{true});
}

DEVICE_TEST(fill_takes_elements_of_any_size) {
  check_fill<1>(*this);
  check_fill<3>(*this);
  check_fill<4>(*this);
  check_fill<24>(*this);
  check_fill<5000>(*this);
}

DEVICE_TEST(fill_works_as_a_threads_first_call) {
  DevicePtr<double> memory(device, 3);
  std::jthread([&] { memory.fill_async(0.1, stream); }).join();
  std::jthread([&] { memory.slice(0, 1).fill(0.2); }).join();
  check_equal(memory.read_to_vec(), {0.2, 0.1, 0.1});
}

DEVICE_TEST(slices_and_bytes_share_the_memory) {
  for_each_owner(*this, [](const auto& make) {
    auto owner = make(4);
    owner.memcpy({1, 2, 3, 4});
    auto middle = owner.slice(1, 2);
    middle.slice(1, 1).bytes().fill(std::byte{0xFF});
    check_equal(owner.read_to_vec(), {1, 2, -1, 4});
    check_throws([&] { std::ignore = owner.slice(3, 2); }, "2 elements from offset 3");
    check_throws([&] { std::ignore = owner.slice(SIZE_MAX, 2); }, "do not fit in 4");

    owner.reset();
    check_equal(middle.read_to_vec(), {2, -1});
  });
}

DEVICE_TEST(spans_wrap_memory_that_others_own) {
  DevicePtr<int> memory(device, 3);
  HostPinnedPtr<int> pinned(device, 3);
  DeviceSpan<int> on_device(device, memory.get(), 3);
  const PinnedSpan<int> on_host(device, pinned.get(), 3);
  std::ranges::copy(count_from(7, 3), pinned.span().begin());
  BOOST_CHECK_EQUAL(on_host.memcpy_to_async(on_device, stream), 3);
  stream.synchronize();
  check_equal(memory.read_to_vec(), {7, 8, 9});
  check_throws([&] { const DeviceSpan<int> null(device, nullptr, 3); }, "null pointer");
}

DEVICE_TEST(sizes_never_wrap_around) {
  for_each_owner<float>(*this, [](const auto& make) {
    check_throws<OutOfMemory>([&] { make((std::size_t{1} << 62) + 1); }, "address space");
  });
  for_each_owner<char>(*this, [](const auto& make) {
    check_throws<OutOfMemory>([&] { make(SIZE_MAX - 3); }, "address space");
  });
}

DEVICE_TEST(the_device_works_after_running_out_of_memory) {
  constexpr std::size_t kPetabyte = std::size_t{1} << 50;
  check_throws<OutOfMemory>([&] { const DevicePtr<char> huge(device, kPetabyte); },
                            "requested 1125899906842624 bytes");
  DevicePtr<int> small(device, 2);
  small.fill_async(0x01020304, stream);
  check_equal(small.read_to_vec(), {0x01020304, 0x01020304});
}

DEVICE_TEST(print_their_place_and_first_elements) {
  DevicePtr<int> many(device, 10);
  many.memcpy(count_from(0, 10));
  BOOST_CHECK_EQUAL(printed(many),
                    "10 x 4 bytes on " + device.id() + " [0, 1, 2, 3, 4, 5, 6, 7, ...]");
  BOOST_CHECK_EQUAL(printed(HostPinnedPtr<std::uint8_t>::from_value(device, 65)),
                    "1 x 1 bytes pinned for " + device.id() + " [65]");
}

BOOST_AUTO_TEST_SUITE_END()
