// The epochs of `tenure train`, with their reports and checkpoints.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>

#include "examples.hpp"
#include "recipe.hpp"

namespace trainer {

struct NamedExamples {
  const char* name;
  Examples examples;
};

class Run {
 public:
  /// `stored` goes into each checkpoint.
  Run(tenure::Session session, Recipe recipe, StoredSettings stored, std::filesystem::path out);

  /// Trains from the session's position to the last epoch, and reports each one on `watched`.
  /// Throws `Stopped`, having saved, after Ctrl-C or SIGTERM. Returns the time that the epochs
  /// took.
  std::chrono::duration<double> fit(const Examples& training, const NamedExamples* watched);

  /// Throws if a weight is not finite.
  [[nodiscard]] tenure::Checkpoint checkpoint() const;
  [[noreturn]] void fail_diverged(const std::string& sign) const;

 private:
  using Clock = std::chrono::steady_clock;

  /// Returns the line that reports the epoch.
  std::string train_epoch(const tenure::Dataset& data);
  /// Whether it is time to wait for the device. A stop has to wait for all that is queued.
  bool is_far_ahead();
  /// False, with nothing saved, if the run looks to be diverging: the file may hold better.
  bool save();
  void stop_if_asked();
  [[nodiscard]] std::string what_was_saved() const;

  tenure::Session session_;
  Recipe recipe_;
  StoredSettings stored_;
  std::filesystem::path out_;
  Clock::time_point last_save_ = Clock::now();
  tenure::Progress saved_progress_;
  std::optional<std::int64_t> saved_epochs_;
  Clock::time_point last_wait_ = Clock::now();
  std::int64_t steps_between_waits_ = 1;
  std::int64_t steps_since_wait_ = 0;
};

}  // namespace trainer
