// Sums that fail after they are queued, from a stand-in for NCCL on the CPU.
#include "watchdog.hpp"

#include <future>

#include "support/models.hpp"
#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;
using namespace std::chrono_literals;

namespace {

/// A rank alone, whose sums can be made to wait as if for a peer that has gone.
class StandIn final : public Communicator {
 public:
  explicit StandIn(std::optional<std::chrono::milliseconds> limit = std::nullopt)
      : watchdog_({[this] { return fault(); }, [this] { abort(); }}, limit) {}

  [[nodiscard]] int rank() const override { return 0; }
  [[nodiscard]] int size() const override { return 1; }
  void sum(const TensorView<float>& /*values*/, const Stream& stream) override { queue(stream); }
  void sum(const TensorView<double>& /*values*/, const Stream& stream) override { queue(stream); }
  void throw_if_failed() const override { watchdog_.throw_if_failed(); }
  void abandon_queued_sums() noexcept override { watchdog_.abandon(); }

  std::atomic<bool> hangs = false;
  std::atomic<bool> never_queues = false;
  std::atomic<bool> reports_fault = false;
  std::atomic<int> aborts = 0;

 private:
  void queue(const Stream& stream) {
    watchdog_.queue(stream, [&] {
      BOOST_REQUIRE(aborts == 0);
      // It gives way in the end, so that a missing abort fails the test and does not hang it.
      if (hangs) stream.enqueue([aborted = aborted_] { aborted.wait_for(30s); });
      return !never_queues;
    });
  }
  [[nodiscard]] std::optional<std::string> fault() const {
    return reports_fault ? std::optional<std::string>("the link is down") : std::nullopt;
  }
  void abort() {
    ++aborts;
    aborter_.set_value();
  }

  std::promise<void> aborter_;
  std::shared_future<void> aborted_ = aborter_.get_future().share();
  detail::Watchdog watchdog_;
};

struct LoneRank : OnDevice {
  LoneRank() : OnDevice(Device::cpu()) {}

  [[nodiscard]] Session session_with(const std::shared_ptr<StandIn>& ranks) const {
    return {model, device, {.optimizer = Sgd{0.1}, .communicator = ranks}};
  }
  void step(Session& session) const { session.step(inputs, labels); }

  Model model = make_mlp({2, 2});
  Tensor<float> inputs = upload(*this, {1, 2}, {1.0F, 2.0F});
  Tensor<std::int64_t> labels = upload(*this, {1}, random_labels(1, 2, 1));
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(watchdogs, LoneRank)

BOOST_AUTO_TEST_CASE(a_fault_ends_the_wait_and_no_result_is_given_out) {
  const auto ranks = std::make_shared<StandIn>();
  Session session = session_with(ranks);
  ranks->hangs = true;
  for (int steps = 0; steps < 3; ++steps) step(session);
  ranks->reports_fault = true;
  const std::vector<std::function<void()>> calls{
      [&] { session.stream().synchronize(); },
      [&] { std::ignore = session.progress(); },
      [&] { std::ignore = session.weights(); },
      [&] { std::ignore = session.checkpoint(); },
      [&] { std::ignore = session.evaluate(Dataset(inputs, labels)); },
      [&] { std::ignore = session.forward(inputs); },
      [&] { session.sync_to(model); },
      [&] { step(session); }};
  for (const auto& call : calls) check_throws<Error>(call, "Communicator::sum: the link is down");
  BOOST_CHECK_EQUAL(ranks->aborts, 1);
  BOOST_CHECK(model == make_mlp({2, 2}));
}

BOOST_AUTO_TEST_CASE(the_time_limit_ends_a_sum_that_waits_or_is_never_queued) {
  for (const auto fault : {&StandIn::hangs, &StandIn::never_queues}) {
    const auto ranks = std::make_shared<StandIn>(500ms);
    Session session = session_with(ranks);
    std::this_thread::sleep_for(600ms);  // Idle time does not count.
    step(session);
    BOOST_CHECK_EQUAL(session.progress().steps, 1);
    (*ranks).*fault = true;
    check_throws<Error>(
        [&] {
          step(session);
          std::ignore = session.progress();
        },
        "within the time limit of 0.5 s");
  }
  check_throws([] { StandIn{0ms}; }, "the time limit must be positive");
}

BOOST_AUTO_TEST_CASE(an_exception_aborts_only_sums_that_do_not_finish) {
  for (const bool hangs : {false, true}) {
    const auto ranks = std::make_shared<StandIn>();
    check_throws<std::logic_error>(
        [&] {
          Session session = session_with(ranks);
          ranks->hangs = hangs;
          step(session);
          throw std::logic_error("the caller's");
        },
        "the caller's");
    BOOST_CHECK_EQUAL(ranks->aborts, hangs ? 1 : 0);
  }
}

BOOST_AUTO_TEST_SUITE_END()
