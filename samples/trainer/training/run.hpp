// The epochs of `tenure train`, with their reports and checkpoints.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "examples.hpp"
#include "output/plot.hpp"
#include "ranks.hpp"
#include "saver.hpp"

namespace trainer {

struct NamedExamples {
  const char* name;
  const Examples* examples;
};

class Run {
 public:
  /// Each epoch is reported on `monitored`, if that has examples. It keeps references to them all.
  Run(tenure::Session session, Recipe recipe, const Examples& training, NamedExamples monitored,
      bool streams, const Ranks& ranks, Saver& saver);

  /// Trains from the session's position to the last epoch, or until its patience ends. Throws
  /// `Stopped`, having saved, after Ctrl-C or SIGTERM.
  void fit();

  /// Of the best epoch if there is a patience, and otherwise of the latest step.
  [[nodiscard]] tenure::Checkpoint result() const;
  [[nodiscard]] const Curves& curves() const { return curves_; }

 private:
  using Clock = std::chrono::steady_clock;

  struct Best {
    tenure::Checkpoint checkpoint;
    double loss;
  };

  /// Returns the line that reports the epoch.
  std::string train_epoch();
  /// For the leader. Completes the line, and says whether the patience has ended.
  bool validate_epoch(std::string& line);
  /// Also keeps a checkpoint, if this is the best epoch so far.
  tenure::Evaluation evaluate_monitored();
  /// Whether it is time to wait for the device. A stop has to wait for all that is queued.
  bool synchronize_if_due();
  /// False, with nothing saved, if the run looks to be diverging: the file may hold better.
  bool save();
  [[noreturn]] void stop(int signal);

  tenure::Session session_;
  Recipe recipe_;
  const Examples& training_;
  NamedExamples monitored_;
  const Ranks& ranks_;
  Saver& saver_;
  tenure::Dataset data_;
  /// The leader's.
  std::optional<tenure::Dataset> monitored_data_;
  std::optional<Best> best_;
  Curves curves_;
  tenure::Progress saved_progress_;
  Clock::time_point last_wait_ = Clock::now();
  std::int64_t steps_between_waits_ = 1;
  std::int64_t steps_since_wait_ = 0;
};

}  // namespace trainer
