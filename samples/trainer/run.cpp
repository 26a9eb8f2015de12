#include "run.hpp"

#include <algorithm>
#include <cmath>
#include <iostream>
#include <utility>

#include <fmt/format.h>

#include "progress_bar.hpp"
#include "report.hpp"
#include "stop_signal.hpp"

namespace trainer {

using namespace tenure;
using namespace std::chrono_literals;

Run::Run(Session session, Recipe recipe, StoredSettings stored, std::filesystem::path out)
    : session_(std::move(session)),
      recipe_(std::move(recipe)),
      stored_(std::move(stored)),
      out_(std::move(out)),
      saved_progress_(session_.progress()) {}

std::chrono::duration<double> Run::fit(const Examples& training, const NamedExamples* watched) {
  constexpr auto kTimeBetweenSaves = 2s;
  const Dataset data = training.upload(session_);
  std::optional<Dataset> watched_data;
  if (watched != nullptr) watched_data = watched->examples.upload(session_);

  const auto start = Clock::now();
  while (session_.position().epoch < recipe_.epochs) {
    std::string line = train_epoch(data);
    if (watched_data) {
      line += fmt::format("; {} {}", watched->name, summary(session_.evaluate(*watched_data)));
    }
    const bool is_last = session_.position().epoch == recipe_.epochs;
    if (!is_last && Clock::now() - last_save_ >= kTimeBetweenSaves) save();
    std::cerr << line + '\n';
  }
  return Clock::now() - start;
}

std::string Run::train_epoch(const Dataset& data) {
  const std::int64_t epoch = session_.position().epoch;
  const EpochOptions options{recipe_.batch_size, !recipe_.no_shuffle, recipe_.seed, epoch,
                             session_.normalises_batches()};
  const std::string label = fmt::format("epoch {}/{}", epoch + 1, recipe_.epochs);
  const std::int64_t batches = data.batch_count(options);
  const Progress before = session_.progress();
  const ProgressBar bar(label);
  while (session_.position().epoch == epoch) {
    stop_if_asked();
    const std::int64_t index = session_.position().batch;
    session_.step(data.batch(index, options));
    if (is_far_ahead()) {
      bar.draw(static_cast<double>(index + 1) / static_cast<double>(batches),
               session_.progress().mean_loss_since(before));
    }
  }

  const Progress after = session_.progress();
  const std::int64_t skipped = after.skipped_steps - before.skipped_steps;
  if (skipped == batches) fail_diverged(fmt::format("no step of {} had a finite loss", label));
  return fmt::format(
      "{}: loss {:.5g}{}", label, after.mean_loss_since(before),
      skipped > 0 ? fmt::format(" ({} steps skipped: loss not finite)", skipped) : "");
}

bool Run::is_far_ahead() {
  constexpr auto kTimeBetweenWaits = 50ms;
  if (++steps_since_wait_ < steps_between_waits_) return false;
  steps_since_wait_ = 0;
  const bool was_soon = Clock::now() - std::exchange(last_wait_, Clock::now()) < kTimeBetweenWaits;
  steps_between_waits_ = was_soon ? 2 * steps_between_waits_ : (steps_between_waits_ + 1) / 2;
  return true;
}

void Run::stop_if_asked() {
  const int signal = stop_signal();
  if (signal == 0) return;
  if (!save()) throw Stopped(signal, "stopped while training diverged. " + what_was_saved());
  const auto [epoch, batch] = session_.position();
  throw Stopped(
      signal, fmt::format("stopped after {} batches of epoch {}, and saved; go on with --resume {}",
                          batch, epoch + 1, out_.string()));
}

Checkpoint Run::checkpoint() const {
  Checkpoint now = session_.checkpoint();
  now.settings = stored_;
  for (const auto& [name, parameter] : now.model.weights()) {
    if (!std::ranges::all_of(parameter.to_floats(), [](float x) { return std::isfinite(x); })) {
      fail_diverged(name + " is not finite");
    }
  }
  return now;
}

bool Run::save() {
  const Progress now = session_.progress();
  const std::int64_t skipped = now.skipped_steps - saved_progress_.skipped_steps;
  if (skipped > 0 &&
      (!std::isfinite(now.last_loss) || skipped > now.steps - saved_progress_.steps)) {
    return false;
  }
  save_checkpoint(checkpoint(), out_);
  saved_progress_ = now;
  saved_epochs_ = session_.position().epoch;
  last_save_ = Clock::now();
  return true;
}

std::string Run::what_was_saved() const {
  if (!saved_epochs_) return "Nothing was saved";
  return fmt::format("{} is as it was after epoch {}", out_.string(), *saved_epochs_);
}

void Run::fail_diverged(const std::string& sign) const {
  throw Error(fmt::format("training diverged: {}. {}; try a smaller --lr, or scale the data", sign,
                          what_was_saved()));
}

}  // namespace trainer
