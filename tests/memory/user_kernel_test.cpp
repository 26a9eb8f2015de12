#include "user_kernel.hpp"

#include "owners.hpp"

using namespace tenure;
using namespace tenure::testing;

BOOST_AUTO_TEST_SUITE(user_kernels)

GPU_TEST(guards_in_a_launch_cover_the_kernel) {
  PoolPtr<int> first(pool, 1000, stream);
  PoolPtr<int> second(pool, 1000, stream);
  first.memcpy(count_from(0, 1000));
  const std::array streams{Stream(device), Stream(device), stream};
  for (const Stream& next : streams) {
    BOOST_CHECK(slowly_add_one(first, second, next));
    first = {pool, 1000, stream};  // Dropped while the kernel has yet to read it.
    first.fill_async(-1, stream);
    std::swap(first, second);
  }
  check_equal(first.read_to_vec(), count_from(3, 1000));
}

GPU_TEST(see_no_stale_error_after_out_of_memory) {
  auto in = PoolPtr<int>::from_value(pool, 1, stream);
  PoolPtr<int> out(pool, 1, stream);
  check_throws<OutOfMemory>([&] { const PoolPtr<char> huge(pool, std::size_t{1} << 50, stream); },
                            "with 8 live");
  BOOST_CHECK(slowly_add_one(in, out, stream));
  check_equal(out.read_to_vec(), {2});
}

BOOST_AUTO_TEST_SUITE_END()
