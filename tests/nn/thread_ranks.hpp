// Ranks as threads, with a communicator of the tests' own. tests/distributed has MPI and NCCL.
#pragma once

#include <algorithm>
#include <barrier>
#include <future>

#include <tenure/nn.hpp>

#include "support/testing.hpp"

namespace tenure::testing {

struct Meeting {
  explicit Meeting(int ranks) : parts(ranks), barrier(ranks) {}

  std::vector<std::vector<double>> parts;
  std::barrier<> barrier;
};

class ThreadRank final : public Communicator {
 public:
  ThreadRank(Meeting& meeting, int rank) : meeting_(meeting), rank_(rank) {}

  int rank() const override { return rank_; }
  int size() const override { return static_cast<int>(meeting_.parts.size()); }
  void sum(const TensorView<float>& values, const Stream& stream) override { add(values, stream); }
  void sum(const TensorView<double>& values, const Stream& stream) override { add(values, stream); }

 private:
  template <class T>
  void add(const TensorView<T>& values, const Stream& stream) {
    meeting_.parts[rank_] = as_doubles(values.read_to_vec());
    meeting_.barrier.arrive_and_wait();
    std::vector<T> sums(values.size());
    for (const std::vector<double>& part : meeting_.parts) {
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += static_cast<T>(part.at(i));
    }
    meeting_.barrier.arrive_and_wait();
    const auto all = values.use_on(stream);
    stream.synchronize();
    DeviceSpan<T>(stream.device(), all.data(), all.size()).memcpy(sums);
  }

  Meeting& meeting_;
  int rank_;
};

/// What `work(communicator)` gives on each of so many threads.
template <class Work>
auto on_ranks(int ranks, const Work& work) {
  using Result = decltype(work(nullptr));
  Meeting meeting(ranks);
  std::vector<std::future<Result>> threads(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    threads[rank] =
        std::async(std::launch::async, work, std::make_shared<ThreadRank>(meeting, rank));
  }
  std::vector<Result> results(ranks);
  std::ranges::transform(threads, results.begin(), [](auto& thread) { return thread.get(); });
  return results;
}

using Group = std::shared_ptr<Communicator>;

/// All ranks must end with the same bits, which are those of one rank to rounding.
inline void check_as_alone(int ranks, const std::function<Checkpoint(const Group&)>& train,
                           double tolerance = 2e-5) {
  BOOST_TEST_INFO_SCOPE(ranks << " ranks");
  const Checkpoint alone = train(nullptr);
  const std::vector<Checkpoint> ends = on_ranks(ranks, train);
  for (const Checkpoint& end : ends) {
    BOOST_CHECK(end.model == ends.front().model &&
                end.optimizer_state == ends.front().optimizer_state);
    BOOST_CHECK_EQUAL(end.progress.steps, alone.progress.steps);
    BOOST_CHECK_EQUAL(end.progress.skipped_steps, alone.progress.skipped_steps);
    BOOST_CHECK_EQUAL(end.progress.rows, alone.progress.rows);
    check_close(end.progress.loss_sum, alone.progress.loss_sum, tolerance);
  }
  const Weights weights = ends.front().model.weights();
  for (const auto& [name, parameter] : alone.model.weights()) {
    BOOST_TEST_INFO_SCOPE(name);
    check_close(weights.at(name).to_floats(), parameter.to_floats(), tolerance);
  }
}

}  // namespace tenure::testing
