#include <stdexcept>

#include "owners.hpp"
#include "support/stall.hpp"

using namespace tenure;
using namespace tenure::testing;

BOOST_AUTO_TEST_SUITE(streams)

BOOST_AUTO_TEST_CASE(only_the_best_device_falls_back) {
  const std::vector<Device> all = Device::all();
  BOOST_CHECK_EQUAL(all.front().id(), "cpu");
  BOOST_CHECK_EQUAL(Device::best().id(), all.size() > 1 ? "cuda:0" : "cpu");
  check_throws([&] { std::ignore = Device::cuda(static_cast<int>(all.size()) - 1); }, "no GPU");
  check_throws([] { std::ignore = Device::cuda(-1); }, "no GPU");
}

DEVICE_TEST(know_their_device) {
  BOOST_CHECK_EQUAL(stream.device(), device);
  BOOST_CHECK_EQUAL(stream.native() != nullptr, device.is_cuda());
  BOOST_CHECK(!device.name().empty());
}

DEVICE_TEST(run_host_functions_in_order) {
  std::vector<int> order;
  delay(stream);
  for (int i = 0; i < 100; ++i) stream.enqueue([&order, i] { order.push_back(i); });
  stream.synchronize();
  check_equal(order, count_from(0, 100));
  check_throws([&] { stream.enqueue({}); }, "the function is empty");
}

DEVICE_TEST(finish_their_work_when_dropped) {
  bool finished = false;
  {
    const Stream brief(device);
    delay(brief);
    brief.enqueue([&] { finished = true; });
  }
  BOOST_CHECK(finished);
}

DEVICE_TEST(finish_with_the_last_of_their_handles_and_blocks) {
  const MemoryPool other_pool(device);
  for (const bool drops_block_first : {true, false}) {
    bool finished = false;
    std::optional<Stream> brief(device);
    PoolPtr<int>(other_pool, 1, *brief).reset();
    PoolPtr<int> block(pool, 1, *brief);
    delay(*brief);
    brief->enqueue([&] { finished = true; });
    if (drops_block_first) block.reset();
    brief.reset();
    if (!drops_block_first) block.fill_async(1, block.stream());
    block.reset();
    BOOST_CHECK(finished);
  }
}

DEVICE_TEST(rethrow_a_host_functions_exception_once) {
  bool went_on = false;
  stream.enqueue([] { throw std::logic_error("mine"); });
  stream.enqueue([&] { went_on = true; });
  check_throws<std::logic_error>([&] { stream.synchronize(); }, "mine");
  BOOST_CHECK(went_on);
  BOOST_CHECK_NO_THROW(stream.synchronize());
}

DEVICE_TEST(refuse_to_deadlock_in_a_host_function) {
  stream.enqueue([this] { stream.synchronize(); });
  check_throws([&] { stream.synchronize(); }, "not allowed inside a stream's host function");
}

DEVICE_TEST(events_order_two_streams) {
  const Stream other(device);
  int value = 0;
  int seen = 0;
  Gate gate(stream);
  stream.enqueue([&] { value = 1; });
  const Event written = stream.record();
  other.wait(written);
  other.enqueue([&] { seen = value; });
  BOOST_CHECK(!written.ready());
  gate.open();
  other.record().synchronize();
  BOOST_CHECK(written.ready() && Event().ready());
  BOOST_CHECK_EQUAL(seen, 1);
}

DEVICE_TEST(timed_events_measure_the_work_between_them) {
  const Event start = stream.record({.timed = true});
  delay(stream);
  BOOST_CHECK_GT(stream.record({.timed = true}).milliseconds_since(start), 0);
  check_throws([&] { std::ignore = stream.record().milliseconds_since(start); }, "timed");
}

BOOST_AUTO_TEST_SUITE_END()
