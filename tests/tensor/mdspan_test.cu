#include <tenure/tensor/mdspan.hpp>

#include "support/stall.hpp"
#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

__global__ void add_row_number(Mdspan<const float, 2> in, Mdspan<float, 2> out) {
  out(blockIdx.x, threadIdx.x) = in(blockIdx.x, threadIdx.x) + static_cast<float>(10 * blockIdx.x);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(mdspans)

GPU_TEST(a_kernel_indexes_strided_views) {
  BOOST_REQUIRE_EQUAL(cudaSetDevice(device.index()), cudaSuccess);
  const auto in = upload(*this, {3, 2}, {1, 2, 3, 4, 5, 6});
  auto out = upload(*this, {2, 4}, std::vector<float>(8));
  const Stream other(device);
  delay(other);
  add_row_number<<<2, 3, 0, other.native()>>>(read_as_mdspan<2>(in.transposed(), other).get(),
                                              use_as_mdspan<2>(out.slice(1, 1, 3), other).get());
  check_equal(out.read_to_vec(), {0, 1, 3, 5, 0, 12, 14, 16});
}

DEVICE_TEST(become_views_in_any_strided_layout) {
  auto tensor = upload(*this, {2, 3}, {1, 2, 3, 4, 5, 6});
  const cuda::std::mdspan<const float, cuda::std::extents<int, 2, 3>, cuda::std::layout_left>
      columns_first(tensor.view().get());
  check_equal(from_mdspan(device, columns_first).read_to_vec(), {1, 3, 5, 2, 4, 6});
  const auto part = use_as_mdspan<2>(tensor.slice(1, 1, 2), stream);
  check_equal(from_mdspan(device, part.get()).read_to_vec(), {2, 3, 5, 6});
  check_throws([&] { std::ignore = read_as_mdspan<3>(tensor, stream); }, "does not have 3 axes");
}

BOOST_AUTO_TEST_SUITE_END()
