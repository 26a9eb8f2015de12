// CUDA's 16-bit floats stand for Tenure's, in views and in launches.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <tenure/memory/launch.cuh>

#include "support/stall.hpp"
#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

static_assert(!std::is_constructible_v<TensorView<Half>, Device, const __half*, Shape>);
static_assert(!std::is_constructible_v<TensorView<Half>, Device, __nv_bfloat16*, Shape>);
static_assert(!std::is_constructible_v<TensorView<Half>, const DevicePtr<__half>&, Shape>);

namespace {

__global__ void narrow_column(__nv_bfloat16* out, const __half* in, std::int64_t stride) {
  out[threadIdx.x] = __float2bfloat16(__half2float(in[threadIdx.x * stride]));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(cuda_types)

DEVICE_TEST(views_take_their_pointers_and_owners) {
  auto halves = DevicePtr<__half>::from_value(device, __float2half(1.5F));
  const auto brains = DevicePtr<__nv_bfloat16>::from_value(device, __float2bfloat16(3));
  check_equal(TensorView<Half>(device, halves.get(), {1}).read_to_vec(), {1.5});
  check_equal(TensorView<const BFloat16>(device, brains.get(), {1}).read_to_vec(), {3});
  delay(stream);
  cast(TensorView<const BFloat16>(brains, {1}), TensorView<Half>(halves, {1}), stream);
  BOOST_CHECK_EQUAL(__half2float(halves.read_value()), 3);
}

GPU_TEST(a_launch_takes_tensors_and_their_views) {
  Tensor<Half> in(pool, {2, 2}, stream);
  Tensor<BFloat16> out(pool, {2}, stream);
  const Tensor<float> values = upload(*this, {2, 2}, {1, 2, 3, 4});
  delay(stream);
  cast(values, in, stream);
  launch(Stream(device), 1, 2, narrow_column, out, in.slice(1, 1, 1), in.view().stride(0));
  check_equal(out.read_to_vec(), {2, 4});
}

BOOST_AUTO_TEST_SUITE_END()
