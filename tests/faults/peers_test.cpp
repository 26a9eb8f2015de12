// Other GPUs, for which the driver of injection_driver.cpp stands in.
#include <bit>

#include "backend/stream_cpu.hpp"
#include "injection_driver.hpp"
#include "support/testing.hpp"
#include "tracking/stream_state.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

/// A stream of a GPU that is not there, for ordering alone.
Stream stream_on_gpu(int index) {
  struct Fields {
    bool is_cuda;
    int index;
  };
  return detail::Inside::make<Stream>(std::make_shared<detail::StreamState>(
      std::bit_cast<Device>(Fields{true, index}), detail::make_cpu_stream(),
      detail::StreamState::Kind::own));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(peers)

GPU_TEST(a_pool_opens_its_pages_to_the_gpus_that_can_reach_them) {
  for (const bool peer_access : {false, true}) {
    const MemoryPool own(device, {.peer_access = peer_access});
    auto block = PoolPtr<int>::from_value(own, 7, stream);
    for (int round = 0; round < 2; ++round) {
      BOOST_CHECK_EQUAL(latest_mapping().gpus.test(kReachingGpu), peer_access);
      BOOST_CHECK(latest_mapping().gpus.test(device.index()) &&
                  !latest_mapping().gpus.test(kDistantGpu));
      latest_mapping() = {};
      own.sleep();
      own.wake();
    }
    BOOST_CHECK_EQUAL(block.read_value(), 7);
    stream.synchronize();
    const auto use_on = [&](int gpu) { return block.read_on(stream_on_gpu(gpu)).size(); };
    check_throws([&] { use_on(kDistantGpu); }, "belongs to");
    if (peer_access) {
      BOOST_CHECK_EQUAL(use_on(kReachingGpu), 1);
    } else {
      check_throws([&] { use_on(kReachingGpu); }, "belongs to");
    }
  }
}

GPU_TEST(pages_are_marked_for_rdma_where_the_card_has_it) {
  for (const bool has_rdma : {false, true}) {
    assumed_rdma() = has_rdma;
    const PoolPtr<int> block(MemoryPool(device), 1, stream);
    BOOST_CHECK_EQUAL(latest_mapping().is_for_rdma, has_rdma);
  }
  assumed_rdma().reset();
}

BOOST_AUTO_TEST_SUITE_END()
