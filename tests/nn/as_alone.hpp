// Training on ranks that are threads.
#pragma once

#include <tenure/nn.hpp>

#include "support/thread_ranks.hpp"

namespace tenure::testing {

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
