#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>

#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

template <class Action>
void for_each_element_type(const Action& action) {
  std::apply([&](auto... zeros) { (action(zeros), ...); },
             std::tuple<float, double, Half, BFloat16, std::int32_t, std::int64_t, std::uint8_t>());
}

template <class Distribution>
std::vector<double> draw(const OnDevice& on, const Distribution& distribution) {
  Tensor<double> values(on.pool, {100'000}, on.stream);
  fill_random(values, distribution, on.stream);
  return values.read_to_vec();
}

/// The mean of `(value - centre)^power`.
double moment(const std::vector<double>& values, double centre, int power) {
  double sum = 0;
  for (const double value : values) sum += std::pow(value - centre, power);
  return sum / static_cast<double>(values.size());
}

}  // namespace

BOOST_AUTO_TEST_SUITE(operations)

DEVICE_TEST(arithmetic_works_on_every_type) {
  for_each_element_type([&]<class T>(T /*zero*/) {
    const auto a = upload(*this, {3}, converted<T, float>({5, 7, 9}));
    const auto b = upload(*this, {3}, converted<T, float>({1, 2, 3}));
    Tensor<T> out(pool, {3}, stream);
    add(a, b, out, stream);
    check_equal(out.read_to_vec(), {6, 9, 12});
    subtract(a, b, out, stream);
    check_equal(out.read_to_vec(), {4, 5, 6});
    multiply(out, b, out, stream);
    check_equal(out.read_to_vec(), {4, 10, 18});
    if constexpr (FloatElement<T>) {
      scale(out, -0.5, out, stream);
      check_equal(out.read_to_vec(), {-2, -5, -9});
    }
    fill(out, static_cast<T>(3.0F), stream);
    check_equal(out.read_to_vec(), {3, 3, 3});
  });
}

DEVICE_TEST(integers_wrap_and_keep_all_their_bits) {
  constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
  auto numbers = upload<std::int64_t>(*this, {2}, {kMost, kMost - 2});
  add(numbers, upload<std::int64_t>(*this, {2}, {1, 1}), numbers, stream);
  BOOST_CHECK(numbers.read_to_vec() == (std::vector{-kMost - 1, kMost - 1}));
}

DEVICE_TEST(strided_operands_touch_only_their_elements) {
  constexpr std::int64_t kRows = 301;
  constexpr std::int64_t kColumns = 517;
  const std::vector<float> a = random_floats(kRows * kColumns, 1);
  const std::vector<float> b = random_floats(kRows * kColumns, 2);
  std::vector<float> expected(kRows * (kColumns + 2), 9);
  Tensor<float> out = upload(*this, {kRows, kColumns + 2}, expected);
  add(upload(*this, {kRows, kColumns}, a), upload(*this, {kColumns, kRows}, b).transposed(),
      out.slice(1, 1, kColumns), stream);
  for (std::int64_t i = 0; i < kRows; ++i) {
    for (std::int64_t j = 0; j < kColumns; ++j) {
      expected[(i * (kColumns + 2)) + j + 1] = a[(i * kColumns) + j] + b[(j * kRows) + i];
    }
  }
  check_equal(out.read_to_vec(), expected);
}

DEVICE_TEST(empty_tensors_and_scalars_work) {
  Tensor<float> empty(pool, {0, 3}, stream);
  add(empty, empty, empty, stream);
  BOOST_CHECK(empty.read_to_vec().empty());
  Tensor<float> scalar = upload(*this, Shape(), {3});
  multiply(scalar, scalar, scalar, stream);
  check_equal(scalar.read_to_vec(), {9});
}

DEVICE_TEST(nothing_is_broadcast_or_half_overwritten) {
  Tensor<float> square = upload(*this, {2, 2}, {1, 2, 3, 4});
  check_throws(
      [&] { add(square.reshape({4, 1}), square.reshape({4}), square.reshape({4}), stream); },
      "[4, 1]");
  check_throws([&] { cast(square.transposed(), square, stream); }, "overlaps an input");
  check_equal(square.read_to_vec(), {1, 2, 3, 4});
}

DEVICE_TEST(cast_joins_every_pair_of_types) {
  for_each_element_type([&]<class From>(From /*zero*/) {
    const auto in = upload(*this, {3}, converted<From, float>({0, 1, 200}));
    for_each_element_type([&]<class To>(To /*zero*/) {
      Tensor<To> out(pool, {3}, stream);
      cast(in, out, stream);
      check_equal(out.read_to_vec(), {0, 1, 200});
    });
  });
}

DEVICE_TEST(cast_to_an_integer_cuts_and_clamps) {
  const auto in = upload(*this, {5}, {-1.9F, 2.9F, 1e30F, -1e30F, std::nanf("")});
  Tensor<std::int32_t> wide(pool, {5}, stream);
  Tensor<std::uint8_t> narrow(pool, {5}, stream);
  cast(in, wide, stream);
  check_equal(wide.read_to_vec(), {-1, 2, 0x1p31 - 1, -0x1p31, 0});
  cast(wide, narrow, stream);
  check_equal(narrow.read_to_vec(), {0, 2, 255, 0, 0});
}

DEVICE_TEST(random_values_follow_their_distribution) {
  const std::vector<double> uniform = draw(*this, Uniform{.low = 2, .high = 5, .seed = 1});
  BOOST_CHECK(std::ranges::min(uniform) >= 2 && std::ranges::max(uniform) < 5);
  check_close(moment(uniform, 3.5, 1), 0, 0.01);
  check_close(moment(uniform, 3.5, 2), 0.75, 0.01);

  const std::vector<double> normal = draw(*this, Normal{.mean = 3, .deviation = 2, .seed = 1});
  check_close(moment(normal, 3, 1), 0, 0.03);
  check_close(moment(normal, 3, 2), 4, 0.02);
  check_close(moment(normal, 3, 4), 48, 0.05);

  check_throws([&] { draw(*this, Uniform{.low = 1, .high = 0}); }, "not a finite range");
  check_throws([&] { draw(*this, Normal{.deviation = -1}); }, "deviation -1");
}

DEVICE_TEST(random_values_depend_on_the_seed_and_not_the_device) {
  const OnDevice cpu(Device::cpu());
  check_equal(draw(*this, Uniform{.seed = 1}), draw(cpu, Uniform{.seed = 1}));
  check_close(draw(*this, Normal{.seed = 1}), draw(cpu, Normal{.seed = 1}), 1e-12);
  BOOST_CHECK(draw(*this, Uniform{.seed = 1}) != draw(*this, Uniform{.seed = 2}));
}

DEVICE_TEST(gather_takes_rows_and_reports_a_bad_index) {
  const auto source = upload(*this, {3, 2}, {1, 2, 3, 4, 5, 6});
  Tensor<float> out(pool, {4, 2}, stream);
  IndexCheck check(pool, stream);
  gather(source, upload<std::int32_t>(*this, {4}, {2, 0, 0, 1}), out, check, stream);
  check_equal(out.read_to_vec(), {5, 6, 1, 2, 1, 2, 3, 4});
  BOOST_CHECK_NO_THROW(check.check());

  gather(source, upload<std::int64_t>(*this, {4}, {2, 3, 0, 1}), out, check, stream);
  check_equal(out.read_to_vec(), {5, 6, 0, 0, 1, 2, 3, 4});
  check_throws([&] { check.check(); }, "bad index: 3 in row 1 is outside [0, 3)");
  BOOST_CHECK_NO_THROW(check.check());
}

DEVICE_TEST(can_be_captured_in_a_graph) {
  Tensor<float> value = upload(*this, {1}, {1});
  Graph doubling = Graph::capture(stream, [&] { add(value, value, value, stream); });
  for (int i = 0; i < 3; ++i) doubling.launch(stream);
  check_equal(value.read_to_vec(), {8});
}

BOOST_AUTO_TEST_SUITE_END()
