// Ranks as threads, with a communicator of the tests' own. tests/distributed has MPI and NCCL.
#pragma once

#include <algorithm>
#include <barrier>
#include <future>

#include <tenure/tensor.hpp>

#include "testing.hpp"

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

}  // namespace tenure::testing
