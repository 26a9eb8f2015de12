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
  /// Each epoch is evaluated on `monitored`, if that has examples. The run keeps references to the
  /// examples, the ranks and the saver.
  Run(tenure::Session session, Recipe recipe, const Examples& training, NamedExamples monitored,
      bool streams, const Ranks& ranks, Saver& saver);

  /// Trains from the session's position until the last epoch, or until early stopping. After Ctrl-C
  /// or SIGTERM, it saves and throws `Stopped`.
  void fit();

  /// The checkpoint of the best epoch with early stopping, and otherwise of the latest step.
  [[nodiscard]] tenure::Checkpoint result() const;
  [[nodiscard]] const Curves& curves() const { return curves_; }

 private:
  using Clock = std::chrono::steady_clock;

  struct Best {
    tenure::Checkpoint checkpoint;
    double loss;
  };

  /// Trains one epoch, and returns its progress line.
  std::string train_epoch();
  /// On rank 0: evaluates the epoch, and appends the result to its line. Returns whether to stop
  /// early.
  bool validate_epoch(std::string& line);
  /// Evaluates the monitored examples. With early stopping, keeps a checkpoint of the best epoch so
  /// far.
  tenure::Evaluation evaluate_monitored();
  /// Waits for the device about every 50 ms, so that a stop never has a long queue to wait for.
  /// Returns whether it waited.
  bool synchronize_if_due();
  /// Saves a checkpoint. If the run seems to be diverging, it keeps the older file and returns
  /// false.
  bool save();
  [[noreturn]] void stop(int signal);

  tenure::Session session_;
  Recipe recipe_;
  const Examples& training_;
  NamedExamples monitored_;
  const Ranks& ranks_;
  Saver& saver_;
  tenure::Dataset data_;
  /// Only rank 0 has this data set.
  std::optional<tenure::Dataset> monitored_data_;
  std::optional<Best> best_;
  Curves curves_;
  tenure::Progress saved_progress_;
  Clock::time_point last_wait_ = Clock::now();
  std::int64_t steps_between_waits_ = 1;
  std::int64_t steps_since_wait_ = 0;
};

}  // namespace trainer
