#include <utility>

#include "support/stall.hpp"
#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

static_assert(!std::is_copy_constructible_v<Tensor<float>>);
static_assert(std::is_convertible_v<Tensor<float>&, TensorOut>);
static_assert(!std::is_convertible_v<const Tensor<float>&, TensorOut>);
static_assert(!std::is_convertible_v<TensorView<const float>, TensorView<float>>);

BOOST_AUTO_TEST_SUITE(tensors)

BOOST_AUTO_TEST_CASE(shapes_count_in_64_bits_and_never_wrap) {
  constexpr std::int64_t kBig = std::int64_t{1} << 32;
  BOOST_CHECK_EQUAL(Shape().elements(), 1);
  BOOST_CHECK_EQUAL(Shape({3, 0}).elements(), 0);
  BOOST_CHECK_EQUAL(Shape({kBig, 3}).elements(), 3 * kBig);
  check_throws([] { Shape({kBig, kBig}); }, "too many elements");
  check_throws([] { Shape({0, kBig, kBig}); }, "too many elements");
  check_throws([] { Shape({2, -1}); }, "[2, -1] has a negative extent");
  check_throws([] { Shape({1, 1, 1, 1, 1, 1, 1, 1, 1}); }, "9 axes");
  check_throws([] { std::ignore = Shape({2, 3})[2]; }, "[2, 3] has no axis 2");
}

DEVICE_TEST(own_a_block_of_the_pool) {
  Tensor<float> first = upload(*this, {2, 3}, {1, 2, 3, 4, 5, 6});
  const Tensor<float> clone = first.clone();
  BOOST_CHECK_EQUAL(pool.stats().live_bytes, 48);
  Tensor<float> second = std::move(first);
  BOOST_CHECK_EQUAL(first.shape(), Shape{0});  // NOLINT(*-use-after-move,*.Move): it is promised.
  second = {};
  BOOST_CHECK_EQUAL(pool.stats().live_bytes, 24);
  BOOST_CHECK_EQUAL(clone.shape(), Shape({2, 3}));
  check_equal(clone.read_to_vec(), {1, 2, 3, 4, 5, 6});
  check_throws([&] { upload(*this, {2, 2}, {1, 2, 3}); }, "3 elements but the destination has 4");
}

DEVICE_TEST(views_slice_transpose_and_reshape) {
  const Tensor<float> tensor = upload(*this, {2, 3}, {1, 2, 3, 4, 5, 6});
  check_equal(tensor.slice(0, 1, 1).read_to_vec(), {4, 5, 6});
  check_equal(tensor.slice(1, 1, 2).read_to_vec(), {2, 3, 5, 6});
  check_equal(tensor.transposed().read_to_vec(), {1, 4, 2, 5, 3, 6});
  check_equal(tensor.reshape({3, 2}).slice(1, 0, 1).read_to_vec(), {1, 3, 5});
  BOOST_CHECK(tensor.slice(1, 3, 0).read_to_vec().empty());
  BOOST_CHECK_EQUAL(tensor.slice(1, 1, 2).stride(0), 3);

  check_throws([&] { std::ignore = tensor.slice(1, 2, 2); }, "do not fit axis 1 of [2, 3]");
  check_throws([&] { std::ignore = tensor.reshape({4}); }, "[2, 3] cannot become [4]");
  check_throws([&] { std::ignore = tensor.transposed().reshape({6}); }, "not contiguous");
}

DEVICE_TEST(views_are_tracked_with_their_memory) {
  const Stream other(device);
  Tensor<float> tensor = upload(*this, {2, 2}, {0, 0, 0, 0});
  const TensorView<float> column = tensor.slice(1, 1, 1);
  delay(other);
  fill(column, 1, other);
  check_equal(tensor.read_to_vec(), {0, 1, 0, 1});
  tensor = {};
  check_equal(column.read_to_vec(), {1, 1});
}

DEVICE_TEST(views_wrap_owners_and_spans) {
  DevicePtr<double> memory(device, 4);
  fill(TensorView<double>(memory, {2, 2}), 1, stream);
  fill(TensorView<double>(DeviceSpan<double>(device, memory.get(), 2), {2}), 2, stream);
  stream.synchronize();
  check_equal(memory.read_to_vec(), {2, 2, 1, 1});
  check_throws([&] { TensorView<double>(memory, {3}); }, "3 elements but the memory has 4");
}

DEVICE_TEST(views_take_the_strides_of_any_slice_or_permutation) {
  using Strides = std::vector<std::int64_t>;
  DevicePtr<float> memory(device, 9);
  memory.memcpy({0, 1, 2, 3, 4, 5, 6, 7, 8});
  const TensorView<float> corners(memory, {2, 1, 2}, Strides{2, 0, 6});
  scale(corners, -1, corners, stream);
  check_equal(corners.read_to_vec(), {0, -6, -2, -8});
  check_equal(memory.read_to_vec(), {0, 1, -2, 3, 4, 5, -6, 7, -8});

  const auto view_with = [&](const Strides& strides) {
    return TensorView<float>(memory, {2, 2}, strides);
  };
  Tensor<float> out(pool, {2, 2}, stream);
  check_throws([&] { matmul(view_with({6, 2}), view_with({6, 2}), out, stream); }, "contiguous");
  check_throws([&] { view_with({8, 0}); }, "the stride 0 of axis 1");
  check_throws([&] { view_with({4, 4}); }, "repeat, interleave or run backwards");
  check_throws([&] { view_with({9, -1}); }, "the stride -1");
  check_throws([&] { view_with({INT64_MAX, 1}); }, "too large");
  check_throws([&] { view_with({9, 1}); }, "spans 11 elements but the memory has 9");
  check_throws([&] { view_with({1}); }, "does not have 1 axes");
}

DEVICE_TEST(disjoint_views_do_not_wait_for_each_other) {
  const Stream other(device);
  for (const int axis : {0, 1, 2}) {
    Tensor<float> tensor = upload(*this, {2, 2, 2}, std::vector<float>(8));
    fill(tensor.slice(axis, 0, 1), 0.F, stream);  // Loading a kernel would wait for the gate.
    stream.synchronize();
    const Gate gate(stream);
    fill(tensor.slice(axis, 0, 1), 1.F, stream);
    fill(tensor.transposed().slice(2 - axis, 1, 1), 2.F, other);
    check_equal(tensor.slice(axis, 1, 1).read_to_vec(), {2, 2, 2, 2});
    BOOST_CHECK(gate.is_shut());
  }
}

DEVICE_TEST(views_that_share_an_element_are_ordered) {
  const Stream other(device);
  const auto part = [](Tensor<float>& tensor, int which) {
    return tensor.slice(which % 3, which / 3, 2).slice((which + 1) % 3, 1, 1 + (which % 2));
  };
  for (int first = 0; first < 6; ++first) {
    Tensor<float> ordered = upload(*this, {3, 3, 3}, std::vector<float>(27));
    Tensor<float> serial = ordered.clone();
    delay(other);
    for (int step = 0; step < 6; ++step) {
      const int which = (first + step) % 6;
      fill(part(ordered, which), static_cast<float>(step), step % 2 == 0 ? other : stream);
      fill(part(serial, which), static_cast<float>(step), stream);
    }
    check_equal(ordered.read_to_vec(), serial.read_to_vec());
  }
}

BOOST_AUTO_TEST_SUITE_END()
