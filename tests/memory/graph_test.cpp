#include <future>
#include <stdexcept>

#include "owners.hpp"
#include "support/stall.hpp"

using namespace tenure;
using namespace tenure::testing;

BOOST_AUTO_TEST_SUITE(graphs)

DEVICE_TEST(run_at_each_launch_and_not_before) {
  auto source = DevicePtr<int>::from_value(device, 1);
  auto target = DevicePtr<int>::from_value(device, 0);
  int calls = 0;
  Graph graph = Graph::capture(stream, [&] {
    BOOST_CHECK(stream.capturing());
    source.memcpy_to_async(target, stream);
    stream.enqueue([&] { ++calls; });
  });
  check_equal(target.read_to_vec(), {0});

  for (const int value : {5, 6}) {
    source.fill(value);
    graph.launch(stream);
    BOOST_CHECK_EQUAL(target.read_to_vec().front(), value);
  }
  stream.synchronize();
  BOOST_CHECK_EQUAL(calls, 2);
}

DEVICE_TEST(launches_are_ordered_with_other_streams) {
  const Stream other(device);
  auto source = PoolPtr<int>::from_value(pool, 1, stream);
  PoolPtr<int> target(pool, 1, stream);
  Graph graph = Graph::capture(stream, [&] { source.memcpy_to_async(target, stream); });
  delay(stream);
  source.fill_async(2, stream);
  graph.launch(other);
  source.fill_async(3, stream);
  check_equal(target.read_to_vec(), {2});
}

DEVICE_TEST(keep_their_buffers_alive) {
  for_each_owner(*this, [&](const auto& make) {
    DevicePtr<int> target(device, 1);
    auto source = make(1);
    source.fill(1);
    Graph graph = Graph::capture(stream, [&] {
      source.memcpy_to_async(target, stream);
      source.reset();
    });
    auto next = make(1);
    next.fill(2);
    graph.launch(stream);
    check_equal(target.read_to_vec(), {1});
  });
}

DEVICE_TEST(may_use_tens_of_thousands_of_buffers) {
  constexpr std::size_t kBuffers = 40'000;
  std::vector<PoolPtr<int>> buffers(kBuffers);
  for (auto& buffer : buffers) buffer = {pool, 1, stream};
  Graph graph = Graph::capture(stream, [&] {
    for (const auto& buffer : buffers) std::ignore = buffer.read_on(stream);
    buffers.back().fill_async(7, stream);
  });
  const PoolPtr<int> last = std::move(buffers.back());
  buffers.clear();
  BOOST_CHECK_EQUAL(pool.stats().live_bytes, kBuffers * sizeof(int));
  const Stream other(device);
  delay(other);
  graph.launch(other);
  BOOST_CHECK_EQUAL(last.read_value(), 7);
}

DEVICE_TEST(a_stream_that_followed_another_during_its_capture_follows_the_launch_too) {
  const Stream other(device);
  PoolPtr<int> beside(pool, 1, stream);
  auto captured = PoolPtr<int>::from_value(pool, 0, stream);
  DevicePtr<int> seen(device, 1);
  Graph graph = Graph::capture(stream, [&] {
    delay(stream);
    captured.fill_async(7, stream);
    beside.fill_async(1, other);
  });
  graph.launch(stream);
  captured.memcpy_to_async(seen, other);
  BOOST_CHECK_EQUAL(seen.read_value(), 7);
}

DEVICE_TEST(may_allocate_from_a_pool) {
  DevicePtr<int> target(device, 1);
  Graph graph = Graph::capture(
      stream, [&] { PoolPtr<int>::from_value(pool, 7, stream).memcpy_to_async(target, stream); });
  const auto later = PoolPtr<int>::from_value(pool, 8, stream);
  graph.launch(stream);
  check_equal(target.read_to_vec(), {7});
  check_equal(later.read_to_vec(), {8});
}

DEVICE_TEST(replays_never_share_a_block_with_later_allocations) {
  DevicePtr<int> target(device, 2);
  std::optional graph = Graph::capture(stream, [&] {
    DevicePtr<int> direct(device, 1);
    HostPinnedPtr<int> pinned(device, 1);
    PoolPtr<int> grown(pool, 4 << 20, stream);
    auto* raw = static_cast<int*>(pool.allocate(sizeof(int), stream));
    DeviceSpan<int> unowned(device, raw, 1);
    grown.fill_async(7, stream);
    grown.memcpy_to_async(pinned, 1, stream);
    pinned.memcpy_to_async(direct, stream);
    direct.memcpy_to_async(unowned, stream);
    unowned.memcpy_to_async(target, 1, stream);
    pool.deallocate(raw, stream);
  });
  std::vector<PoolPtr<int>> later(4);
  for (auto& block : later) block = PoolPtr<int>::from_value(pool, 8, stream);
  graph->launch(stream);
  check_equal(target.read_to_vec(1), {7});
  for (const auto& block : later) check_equal(block.read_to_vec(), {8});

  graph.reset();
  BOOST_CHECK_EQUAL(pool.stats().live_bytes, 4 * sizeof(int));
}

DEVICE_TEST(another_thread_may_allocate_and_drop_meanwhile) {
  auto memory = PoolPtr<int>::from_value(pool, 1, stream);
  PoolPtr<char>(pool, 8 << 20, stream).reset();
  const auto meddle = [&] {
    const Stream own(device);
    int sum = memory.read_to_vec().front();
    sum += DevicePtr<int>::from_value(device, 10).read_to_vec().front();
    sum += HostPinnedPtr<int>::from_value(device, 100).span().front();
    sum += PoolPtr<int>::from_value(pool, 1000, own).read_to_vec().front();
    pool.trim();
    return sum;
  };
  Graph graph = Graph::capture(stream, [&] {
    memory.fill_async(2, stream);
    BOOST_CHECK_EQUAL(std::async(std::launch::async, meddle).get(), 1111);
  });
  graph.launch(stream);
  check_equal(memory.read_to_vec(), {2});
}

DEVICE_TEST(a_stream_dropped_by_another_thread_meanwhile_still_finishes) {
  const auto work_finishes = [&] {
    const auto finished = std::make_shared<std::atomic<bool>>(false);
    {
      const Stream brief(device);
      delay(brief);
      brief.enqueue([finished] { *finished = true; });
    }
    return finished->load();
  };
  std::ignore = Graph::capture(
      stream, [&] { BOOST_CHECK(std::async(std::launch::async, work_finishes).get()); });
}

DEVICE_TEST(may_be_dropped_while_they_run) {
  bool ran = false;
  delay(stream);
  Graph::capture(stream, [&] { stream.enqueue([&] { ran = true; }); }).launch(stream);
  stream.synchronize();
  BOOST_CHECK(ran);
}

DEVICE_TEST(a_failed_capture_leaves_the_stream_usable) {
  auto memory = DevicePtr<int>::from_value(device, 1);
  const auto capturing = [&](const std::function<void()>& last_call) {
    return [&, last_call] {
      std::ignore = Graph::capture(stream, [&] {
        memory.fill_async(2, stream);
        last_call();
      });
    };
  };
  check_throws<std::logic_error>(capturing([] { throw std::logic_error("mine"); }), "mine");
  check_throws(capturing([&] { stream.synchronize(); }), "cannot block during a graph capture");
  check_throws(capturing([&] { std::ignore = memory.read_to_vec(); }), "cannot block");
  check_throws(capturing(capturing([] {})), "already being captured");

  check_equal(memory.read_to_vec(), {1});
  memory.fill_async(3, stream);
  check_equal(memory.read_to_vec(), {3});
}

BOOST_AUTO_TEST_SUITE_END()
