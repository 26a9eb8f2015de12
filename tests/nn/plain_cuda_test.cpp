#include <atomic>
#include <chrono>
#include <future>
#include <thread>

#include <cuda_runtime_api.h>

#include <tenure/nn.hpp>

#include "support/busy_kernel.hpp"
#include "support/models.hpp"
#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

BOOST_AUTO_TEST_SUITE(beside_plain_cuda)

GPU_TEST(an_error_that_the_caller_has_handled_is_not_reported_again) {
  const auto rows = upload(*this, {4, 8}, random_floats(32, 1));
  for (const bool is_fused : {true, false}) {
    Session session(make_mlp({8, 32, 8}), pool, stream,
                    {.objective = Mse{},
                     .optimizer = Sgd{},
                     .precision = Precision::bf16,
                     .use_fused_paths = is_fused});
    session.step(rows, rows);
    void* never = nullptr;
    BOOST_REQUIRE(cudaMalloc(&never, std::size_t{1} << 50) == cudaErrorMemoryAllocation);
    session.step(rows, rows);
    std::ignore = cudaGetLastError();
    BOOST_CHECK_EQUAL(session.progress().steps, 2);
  }
}

GPU_TEST(another_thread_may_synchronize_the_device_during_first_steps) {
  std::atomic<bool> is_over = false;
  auto failures = std::async(std::launch::async, [&] {
    int count = cudaSetDevice(device.index()) == cudaSuccess ? 0 : 1;
    for (; !is_over; std::this_thread::sleep_for(std::chrono::microseconds(50)))
      count += cudaDeviceSynchronize() == cudaSuccess ? 0 : 1;
    return count;
  });
  const auto inputs = upload(*this, {600, 6}, random_floats(3600, 1));
  const auto train = [&] {
    for (std::int64_t rows = 580; rows < 600; ++rows) {
      Session session(rich_model(), pool, stream, {.objective = Mse{}, .optimizer = Adam{}});
      session.step(inputs.slice(0, 0, rows), session.forward(inputs.slice(0, 0, rows)));
      BOOST_CHECK_EQUAL(session.progress().steps, 1);
    }
  };
  BOOST_CHECK_NO_THROW(train());
  is_over = true;
  BOOST_CHECK_EQUAL(failures.get(), 0);
}

GPU_TEST(a_small_step_does_not_wait_for_another_streams_kernel) {
  const auto rows = upload(*this, {100, 40}, random_floats(4000, 1));
  const SessionOptions options{.objective = Mse{}, .optimizer = Adam{}};
  Session alone(make_mlp({40, 300, 50, 40}), pool, stream, options);
  Session beside(make_mlp({40, 300, 50, 40}), pool, stream, options);
  BOOST_CHECK(beside.step_path(100) == Path::small);
  for (int step = 0; step < 4; ++step) alone.step(rows, rows);
  beside.step(rows, rows);
  stream.synchronize();

  const Stream other(device);
  HostPinnedPtr<int> flag(device, 1);
  flag.span()[0] = 0;
  spin_until_set(flag.get(), other.native());
  for (int step = 1; step < 4; ++step) beside.step(rows, rows);
  stream.synchronize();
  BOOST_CHECK(cudaStreamQuery(other.native()) == cudaErrorNotReady);
  std::atomic_ref(*flag.get()).store(1);
  other.synchronize();
  BOOST_CHECK(beside.weights() == alone.weights());
}

BOOST_AUTO_TEST_SUITE_END()
