// `launch` with host functions, which shares its handling of arguments with that of kernels.
#include <tenure/memory/launch.hpp>

#include "owners.hpp"
#include "support/stall.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

void add_to_each(int* out, std::span<const int> in, int amount) {
  for (const int value : in) *out++ = value + amount;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(host_launches)

DEVICE_TEST(are_ordered_by_their_arguments_and_outlive_them) {
  const Stream other(device);
  HostPinnedPtr<int> in(device, 2);
  HostPinnedPtr<int> out(device, 3);
  out.fill(0);
  delay(other);
  in.fill_async(1, other);
  launch(stream, add_to_each, out.slice(1, 2), in, 10);
  in.fill_async(-1, other);
  in.reset();
  check_equal(out.read_to_vec(), {0, 11, 11});
}

DEVICE_TEST(read_what_a_parameter_takes_as_const) {
  auto shared = HostPinnedPtr<int>::from_value(device, 1);
  HostPinnedPtr<int> out(device, 1);
  Gate gate(stream);
  launch(stream, [](const int* in, void* to) { *static_cast<int*>(to) = *in; }, shared, out);
  BOOST_CHECK_EQUAL(shared.read_value(), 1);
  BOOST_CHECK(gate.is_shut());
  gate.open();
  BOOST_CHECK_EQUAL(out.read_value(), 1);
}

DEVICE_TEST(take_any_number_of_buffers_and_the_same_one_twice) {
  auto one = HostPinnedPtr<int>::from_value(device, 1);
  using In = const int*;
  const auto sum = [](In a, In b, In c, In d, In e, In f, In g, int* out) {
    *out = *a + *b + *c + *d + *e + *f + *g;
  };
  delay(stream);
  launch(stream, sum, one, one, one, one, one, one, one.read_on(stream), one);
  BOOST_CHECK_EQUAL(one.read_value(), 7);
}

DEVICE_TEST(reach_device_memory_on_the_cpu_alone) {
  PitchedPtr<int> matrix(device, 1, 1);
  const auto set = [&] { launch(stream, [](int* value) { *value = 7; }, matrix); };
  if (device.is_cuda()) {
    check_throws(set, "only pinned memory");
  } else {
    set();
    check_equal(matrix.read_to_vec(), {7});
  }
}

BOOST_AUTO_TEST_SUITE_END()
