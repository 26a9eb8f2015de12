#include <array>
#include <cstdint>

#include "owners.hpp"
#include "support/stall.hpp"

using namespace tenure;
using namespace tenure::testing;

BOOST_AUTO_TEST_SUITE(copies)

DEVICE_TEST(blocking_between_all_nine_pairs) {
  const std::vector<int> values = count_from(1, 100'003);
  for_each_pair_of_owners(*this, [&](const auto& make_source, const auto& make_target) {
    auto source = make_source(values.size());
    auto target = make_target(values.size());
    BOOST_CHECK_EQUAL(source.memcpy(values), values.size());
    BOOST_CHECK_EQUAL(source.memcpy_to(target), values.size());
    BOOST_CHECK(target.read_to_vec() == values);

    auto shorter = make_target(4);
    shorter.fill(0);
    BOOST_CHECK_EQUAL(source.memcpy_to(shorter, 3), 3);
    check_equal(shorter.read_to_vec(), {1, 2, 3, 0});
  });
}

DEVICE_TEST(queued_between_all_nine_pairs) {
  const std::vector<int> values = count_from(1, 100'003);
  for_each_pair_of_owners(*this, [&](const auto& make_source, const auto& make_target) {
    auto source = make_source(values.size());
    auto target = make_target(values.size());
    auto shorter = make_target(4);
    source.memcpy(values);
    shorter.fill(0);

    Gate gate(stream);
    BOOST_CHECK_EQUAL(source.memcpy_to_async(target, stream), values.size());
    BOOST_CHECK_EQUAL(source.memcpy_to_async(shorter, 3, stream), 3);
    BOOST_CHECK(gate.is_shut());
    gate.open();
    BOOST_CHECK(target.read_to_vec() == values);
    check_equal(shorter.read_to_vec(), {1, 2, 3, 0});
  });
}

DEVICE_TEST(wrong_sizes_write_nothing) {
  for_each_pair_of_owners(*this, [&](const auto& make_source, const auto& make_target) {
    auto five = make_source(5);
    auto four = make_target(4);
    five.fill(5);
    four.fill(4);
    check_throws([&] { five.memcpy_to(four); }, "has 5 elements but the destination has 4");
    check_throws([&] { five.memcpy_to_async(four, stream); }, "memcpy_to_async: the source has 5");
    check_throws([&] { five.memcpy_to(four, 5); }, "5 elements into 4");
    check_throws([&] { four.memcpy_to_async(five, 5, stream); }, "5 elements from 4");
    check_equal(five.read_to_vec(), {5, 5, 5, 5, 5});
    check_equal(four.read_to_vec(), {4, 4, 4, 4});
  });
}

DEVICE_TEST(overlapping_ranges_are_refused) {
  for_each_owner(*this, [&](const auto& make) {
    auto owner = make(4);
    owner.memcpy({1, 2, 3, 4});
    check_throws([&] { owner.memcpy_to(owner); }, "overlap");
    check_throws([&] { owner.slice(0, 3).memcpy_to_async(owner.slice(1, 3), stream); }, "overlap");
    owner.slice(0, 2).memcpy_to_async(owner.slice(2, 2), stream);
    check_equal(owner.read_to_vec(), {1, 2, 1, 2});
  });
}

DEVICE_TEST(to_and_from_host_ranges) {
  for_each_owner(*this, [](const auto& make) {
    auto owner = make(3);
    owner.memcpy(std::array{1, 2, 3});
    std::vector<int> host(3);
    BOOST_CHECK_EQUAL(owner.memcpy_to(host), 3);
    check_equal(host, {1, 2, 3});
    check_equal(owner.read_to_vec(2), {1, 2});
    check_throws([&] { owner.memcpy({1, 2}); }, "the source has 2 elements");
    check_throws([&] { std::ignore = owner.read_to_vec(SIZE_MAX); }, "elements from 3");
  });
}

DEVICE_TEST(repeat_lays_a_pattern_back_to_back) {
  const std::array pattern{1, 2, 3};
  for_each_owner(*this, [&](const auto& make) {
    for (const std::size_t times : {0, 1, 2, 7, 1024}) {
      std::vector<int> expected(3 * times);
      for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = pattern[i % 3];
      auto owner = make(expected.size());
      BOOST_CHECK_EQUAL(owner.memcpy_repeat(pattern, times), expected.size());
      check_equal(owner.read_to_vec(), expected);
    }
    check_throws([&] { make(7).memcpy_repeat(pattern, 2); }, "2 times 3 elements is not the 7");
    // 12 bytes times this count wraps around to 12.
    check_throws([&] { make(3).memcpy_repeat(pattern, (std::size_t{1} << 62) + 1); }, "is not");
  });
}

DEVICE_TEST(rectangles_between_all_nine_pairs) {
  const Copy2D rectangle{.rows = 2, .columns = 2, .from_pitch = 4, .to_pitch = 3};
  for_each_pair_of_owners(*this, [&](const auto& make_source, const auto& make_target) {
    auto source = make_source(7);
    auto target = make_target(5);
    source.memcpy(count_from(1, 7));
    target.fill(0);
    BOOST_CHECK_EQUAL(source.memcpy_2d_to(target, rectangle), 4);
    check_equal(target.read_to_vec(), {1, 2, 0, 5, 6});
    delay(stream);
    BOOST_CHECK_EQUAL(source.slice(1, 6).memcpy_2d_to_async(target, rectangle, stream), 4);
    check_equal(target.read_to_vec(), {2, 3, 0, 6, 7});
  });
}

DEVICE_TEST(rectangles_to_and_from_the_host_and_within_a_buffer) {
  DevicePtr<int> image(device, 6);
  image.fill(0);
  image.memcpy_2d(std::array{1, 2, 3}, {.rows = 3, .columns = 1, .to_pitch = 2});
  const Copy2D column{.rows = 3, .columns = 1, .from_pitch = 2, .to_pitch = 2};
  image.memcpy_2d_to(image.slice(1, 5), column);
  std::vector<int> host(4);
  image.memcpy_2d_to(host, {.rows = 2, .columns = 2, .from_pitch = 4});
  check_equal(host, {1, 1, 3, 3});

  check_throws([&] { image.memcpy_2d_to(image.slice(2, 4), {2, 1, 2, 2}); }, "overlap");
  check_throws([&] { image.memcpy_2d_to(host, column); },
               "3 rows of 1 at a pitch of 2 do not fit the 4 elements of the destination");
  check_throws([&] { image.memcpy_2d(host, {2, 2, 1, 2}); }, "the pitch of the source, 1");
  check_throws([&] { image.memcpy_2d(host, {3, 1, 1, std::size_t{1} << 63}); }, "do not fit");
  BOOST_CHECK_EQUAL(image.memcpy_2d(host, {0, 9}), 0);
  check_equal(image.read_to_vec(), {1, 1, 2, 2, 3, 3});
}

GPU_TEST(only_blocking_ones_cross_back_ends) {
  auto on_cpu = DevicePtr<int>::from_value(Device::cpu(), 7);
  auto on_gpu = DevicePtr<int>::from_value(device, 0);
  check_throws([&] { on_cpu.memcpy_to_async(on_gpu, stream); }, "use the blocking copy");
  check_throws([&] { std::ignore = on_cpu.use_on(stream); }, "the memory belongs to cpu");
  on_cpu.memcpy_to(on_gpu);
  on_cpu.fill(0);
  on_gpu.memcpy_to(on_cpu);
  check_equal(on_cpu.read_to_vec(), {7});
}

BOOST_AUTO_TEST_SUITE_END()
