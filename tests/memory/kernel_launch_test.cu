#include <cuda/std/span>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <tenure/memory/launch.cuh>

#include "owners.hpp"
#include "support/stall.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

__global__ void slowly_add(int* __restrict__ out, const int* __restrict__ in, int amount) {
  for (int millisecond = 0; millisecond < 10; ++millisecond) __nanosleep(1'000'000);
  out[threadIdx.x] = in[threadIdx.x] + amount;
}

template <class T>
__global__ void twice(cuda::std::span<T> values) {
  if (threadIdx.x < values.size()) values[threadIdx.x] = values[threadIdx.x] + values[threadIdx.x];
}

__global__ void through_shared(int* out, std::size_t index) {
  __shared__ int fixed[4096];
  extern __shared__ int scratch[];
  fixed[index % 4096] = 3;
  scratch[index] = 4;
  __syncthreads();
  *out = fixed[(index + threadIdx.x) % 4096] + scratch[index];
}

__global__ void sample(float* out, cudaTextureObject_t texture) {
  *out = tex2D<float>(texture, 2, 1);
}

__global__ void nothing() {}

}  // namespace

BOOST_AUTO_TEST_SUITE(kernel_launches)

GPU_TEST(are_covered_on_own_and_borrowed_streams) {
  const Stream lender(device);
  for (const Stream& on : {stream, Stream::borrow(device, lender.native()),
                           Stream::borrow(device, cudaStreamPerThread)}) {
    PoolPtr<int> in(pool, 4, on);
    PoolPtr<int> out(pool, 4, on);
    in.memcpy({1, 2, 3, 4});
    launch(on, 1, 4, slowly_add, out, in, 10);
    in.reset();
    PoolPtr<int>(pool, 4, stream).fill_async(-1, stream);
    launch(lender, 1, 2, slowly_add, out.slice(0, 2), out.slice(2, 2), 10);
    check_equal(out.read_to_vec(), {23, 24, 13, 14});
  }
}

GPU_TEST(read_what_a_parameter_takes_as_const) {
  auto shared = DevicePtr<int>::from_value(device, 1);
  DevicePtr<int> out(device, 1);
  launch(stream, 1, 1, slowly_add, out, shared, 0);  // Loading a kernel would wait for the gate.
  Gate gate(stream);
  launch(stream, 1, 1, slowly_add, out, shared, 1);
  BOOST_CHECK_EQUAL(shared.read_value(), 1);
  BOOST_CHECK(gate.is_shut());
  gate.open();
  BOOST_CHECK_EQUAL(out.read_value(), 2);
}

GPU_TEST(can_be_captured) {
  auto in = PoolPtr<int>::from_value(pool, 1, stream);
  DevicePtr<int> out(device, 1);
  Graph graph = Graph::capture(stream, [&] { launch(stream, 1, 1, slowly_add, out, in, 1); });
  in.reset();
  const auto later = PoolPtr<int>::from_value(pool, -1, stream);
  graph.launch(Stream(device));
  BOOST_CHECK_EQUAL(out.read_value(), 2);
}

GPU_TEST(take_cudas_vector_types_and_spans) {
  auto halves = PoolPtr<__half2>::from_value(pool, __floats2half2_rn(1, 2), stream);
  auto brains = DevicePtr<__nv_bfloat162>::from_value(device, __floats2bfloat162_rn(3, 4));
  launch(stream, 1, 32, twice<__half2>, halves);
  launch(stream, 1, 32, twice<__nv_bfloat162>, brains);
  BOOST_CHECK_EQUAL(__half2float(halves.read_value().y), 4);
  BOOST_CHECK_EQUAL(__bfloat162float(brains.read_value().x), 6);
  BOOST_CHECK_EQUAL(PoolPtr<float3>::from_value(pool, {1, 2, 3}, stream).read_value().z, 3);
}

// With the kernel's static 16 KiB, even the first size is over the usual limit.
GPU_TEST(get_shared_memory_that_is_at_first_refused) {
  for (const std::size_t bytes : {40 << 10, 47 << 10}) {
    DevicePtr<int> out(device, 1);
    const auto queue = [&] { launch(stream, {1, 1, bytes}, through_shared, out, (bytes / 4) - 1); };
    bytes == 40 << 10 ? queue() : Graph::capture(stream, queue).launch(stream);
    BOOST_CHECK_EQUAL(out.read_value(), 7);
  }
  BOOST_CHECK_EQUAL(cudaGetLastError(), cudaSuccess);
}

GPU_TEST(get_more_shared_memory_than_is_usual) {
  constexpr std::size_t kBytes = 49 << 10;
  DevicePtr<int> out(device, 1);
  launch(stream, {.grid = 1, .block = 1, .shared_bytes = kBytes}, through_shared, out,
         (kBytes / 4) - 1);
  BOOST_CHECK_EQUAL(out.read_value(), 7);
}

GPU_TEST(that_are_refused_throw_and_leave_no_error) {
  auto out = DevicePtr<int>::from_value(device, 0);
  check_throws<DeviceError>([&] { launch(stream, 1, 2048, slowly_add, out, out, 1); },
                            "block (2048, 1, 1)");
  check_throws<DeviceError>([&] { launch(stream, {1, 1, kMiB}, through_shared, out, 0); },
                            "1048576 shared bytes");
  check_throws([&] { launch(Stream(Device::cpu()), 1, 1, nothing); }, "needs a GPU");
  check_throws([&] { launch(stream, 1, 1, through_shared, DevicePtr<int>(Device::cpu(), 1), 0); },
               "belongs to cpu");
  BOOST_CHECK_EQUAL(cudaGetLastError(), cudaSuccess);
  launch(stream, 1, 1, nothing);
  BOOST_CHECK_EQUAL(out.read_value(), 0);
}

GPU_TEST(sample_a_texture_that_is_bound_to_a_pool_block) {
  PoolPtr<float> out(pool, 1, stream);
  PitchedPtr<float> image(pool, 2, 3, stream);
  image.memcpy(std::vector<float>{1, 2, 3, 4, 5, 6});

  cudaResourceDesc resource{};
  resource.resType = cudaResourceTypePitch2D;
  resource.res.pitch2D = {image.get(), cudaCreateChannelDesc<float>(), image.columns(),
                          image.rows(), image.pitch_bytes()};
  const cudaTextureDesc plain{};
  cudaTextureObject_t texture = 0;
  device.make_current();
  BOOST_REQUIRE_EQUAL(cudaCreateTextureObject(&texture, &resource, &plain, nullptr), cudaSuccess);
  launch(stream, 1, 1, sample, out, texture);
  BOOST_CHECK_EQUAL(out.read_value(), 6);
  cudaDestroyTextureObject(texture);
}

BOOST_AUTO_TEST_SUITE_END()
