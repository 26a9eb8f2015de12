#include "run.hpp"

#include <array>
#include <cmath>
#include <utility>

#include "output/messages.hpp"
#include "output/progress_bar.hpp"
#include "output/report.hpp"
#include "stop_signal.hpp"

namespace trainer {

using namespace tenure;

Run::Run(Session session, Recipe recipe, const Examples& training, NamedExamples monitored,
         bool streams, const Ranks& ranks, Saver& saver)
    : session_(std::move(session)),
      recipe_(std::move(recipe)),
      training_(training),
      monitored_(monitored),
      ranks_(ranks),
      saver_(saver),
      data_(training.dataset_for(session_, Weighting::by_class, streams)),
      curves_{name_of(recipe_.loss.value()), monitored.name},
      saved_progress_(session_.progress()) {
  if (data_.is_streamed()) note("the rows stream from the host");
  if (monitored.examples == nullptr || !ranks.is_root()) return;
  monitored_data_ = monitored.examples->dataset_for(session_, Weighting::by_class, streams);
  // A run with early stopping saves its best epoch, so a resumed run must beat the one it starts
  // from.
  const auto [epoch, batch] = session_.position();
  if (recipe_.patience > 0 && epoch > 0 && batch == 0) evaluate_monitored();
}

void Run::fit() {
  while (session_.position().epoch < recipe_.epochs) {
    std::string line = train_epoch();
    std::array<std::int64_t, 1> is_over{ranks_.is_root() && validate_epoch(line) ? 1 : 0};
    const bool is_last = is_over[0] != 0 || session_.position().epoch == recipe_.epochs;
    if (ranks_.is_root() && !is_last && saver_.is_due()) save();
    note("{}", line);
    ranks_.all_reduce_max(is_over);
    if (is_over[0] != 0) break;
  }
  curves_.saved_epoch = best_ ? best_->checkpoint.position.epoch : session_.position().epoch;
  if (curves_.saved_epoch < session_.position().epoch) {
    note("keeping epoch {}, whose {} loss was the least", curves_.saved_epoch, monitored_.name);
  }
}

std::string Run::train_epoch() {
  const std::int64_t epoch = session_.position().epoch;
  const EpochOptions options{recipe_.batch_size, !recipe_.no_shuffle, recipe_.seed, epoch,
                             session_.normalises_batches()};
  const std::string label = fmt::format("epoch {}/{}", epoch + 1, recipe_.epochs);
  const std::int64_t batches = data_.batch_count(options);
  const Progress before = session_.progress();
  const ProgressBar bar(label);
  while (session_.position().epoch == epoch) {
    // Several ranks must stop at the same step, so they exchange signals in `synchronize_if_due`.
    if (ranks_.size() == 1 && stop_signal() != 0) stop(stop_signal());
    const std::int64_t index = session_.position().batch;
    if (synchronize_if_due()) {
      bar.draw(static_cast<double>(index) / static_cast<double>(batches),
               training_.in_target_units(session_.progress().mean_loss_since(before)));
    }
    session_.step(data_.batch(index, options));
  }

  const Progress after = session_.progress();
  const std::int64_t skipped = after.skipped_steps - before.skipped_steps;
  if (skipped == batches)
    saver_.fail_diverged(fmt::format("no step of {} had a finite loss", label));
  const double loss = training_.in_target_units(after.mean_loss_since(before));
  curves_.epochs.push_back({epoch + 1, loss});
  return fmt::format(
      "{}: loss {:.5g}{}", label, loss,
      skipped > 0 ? fmt::format(" ({} steps skipped: loss not finite)", skipped) : "");
}

Evaluation Run::evaluate_monitored() {
  // Smaller improvements would keep a run going long after it has converged.
  constexpr double kMinImprovement = 1e-4;
  Evaluation evaluation = session_.evaluate(monitored_data_.value());
  if (recipe_.patience > 0 && std::isfinite(evaluation.loss) &&
      (!best_ || evaluation.loss < best_->loss - std::min(kMinImprovement, best_->loss / 100))) {
    best_ = {session_.checkpoint(), evaluation.loss};
  }
  evaluation.loss = training_.in_target_units(evaluation.loss);
  return evaluation;
}

bool Run::validate_epoch(std::string& line) {
  if (!monitored_data_) return false;
  const Evaluation evaluation = evaluate_monitored();
  curves_.epochs.back().held_out = evaluation;
  line += fmt::format("; {} {}", monitored_.name, summary(evaluation));
  return best_ && session_.position().epoch - best_->checkpoint.position.epoch >= recipe_.patience;
}

bool Run::synchronize_if_due() {
  constexpr std::chrono::milliseconds kTimeBetweenWaits(50);
  if (++steps_since_wait_ < steps_between_waits_) return false;
  steps_since_wait_ = 0;
  session_.stream().synchronize();
  const bool is_late = Clock::now() - std::exchange(last_wait_, Clock::now()) >= kTimeBetweenWaits;
  std::array<std::int64_t, 2> flags{stop_signal(), is_late ? 1 : 0};
  ranks_.all_reduce_max(flags);
  if (flags[0] != 0) stop(static_cast<int>(flags[0]));
  steps_between_waits_ = flags[1] != 0 ? (steps_between_waits_ + 1) / 2 : 2 * steps_between_waits_;
  return true;
}

void Run::stop(int signal) {
  std::array<std::int64_t, 1> has_saved{ranks_.is_root() && save() ? 1 : 0};
  // Wait for the save: a launcher kills all ranks once one exits.
  ranks_.all_reduce_max(has_saved);
  if (has_saved[0] == 0) {
    throw Stopped(signal, "stopped while training diverged. " + saver_.what_was_saved());
  }
  const auto [epoch, batch] = session_.position();
  const std::string which =
      best_ ? fmt::format(" epoch {}, the best", best_->checkpoint.position.epoch) : "";
  throw Stopped(
      signal,
      fmt::format("stopped after {} batches of epoch {}, and saved{}; go on with --resume {}",
                  batch, epoch + 1, which, saver_.out().string()));
}

Checkpoint Run::result() const { return best_ ? best_->checkpoint : session_.checkpoint(); }

bool Run::save() {
  const Progress now = session_.progress();
  const std::int64_t skipped = now.skipped_steps - saved_progress_.skipped_steps;
  if (!best_ && skipped > 0 &&
      (!std::isfinite(now.last_loss) || skipped > now.steps - saved_progress_.steps)) {
    return false;
  }
  saver_.save(result());
  saved_progress_ = now;
  return true;
}

}  // namespace trainer
