#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>

#include <fmt/format.h>

#include "commands.hpp"
#include "examples.hpp"
#include "progress_bar.hpp"
#include "report.hpp"

namespace trainer {
namespace {

using namespace tenure;

struct NamedExamples {
  const char* name;
  Examples examples;
};

void require_not_data(const std::filesystem::path& out, const MnistFolder& sets) {
  for (const auto& set : {sets.train, sets.test}) {
    if (!set) continue;
    for (const auto& file : {set->inputs, set->targets}) {
      std::error_code absent;
      if (std::filesystem::equivalent(out, file, absent)) {
        throw UsageError(fmt::format("--out would overwrite the data file {}", file.string()));
      }
    }
  }
}

Model model_from(const std::filesystem::path& file, bool force_backpropagation) {
  Model model = load_entity(file);
  model.metadata.clear();
  if (force_backpropagation) model.use_backpropagation();
  if (const auto mode = model.other_train_mode()) {
    throw FileError(fmt::format(
        "{}: the model is set to train by {}; pass --train-mode NormalBP to use backpropagation",
        file.string(), mode->name()));
  }
  return model;
}

Model new_model(const TrainFlags& flags, const Examples& training,
                const std::optional<Examples>& test) {
  std::vector<std::int64_t> widths{training.features()};
  widths.insert(widths.end(), flags.hidden.begin(), flags.hidden.end());
  // A rare class may be in the test set alone.
  const bool test_has_classes = test && test->has_labels() && training.has_labels();
  widths.push_back(std::max(training.outputs(), test_has_classes ? test->outputs() : 0));
  return make_mlp(widths, {.activation = flags.activation, .seed = flags.seed});
}

SessionOptions session_options(const TrainFlags& flags, LossKind loss) {
  if (flags.label_smoothing != 0 && loss != LossKind::cross_entropy) {
    throw UsageError(fmt::format("--label-smoothing is for cross_entropy, not {}", name_of(loss)));
  }
  return {.objective = objective_of(loss, flags.label_smoothing),
          .optimizer = flags.optimizer == OptimizerKind::sgd ? Optimizer(Sgd{flags.learning_rate})
                                                             : Adam{flags.learning_rate},
          .precision = flags.precision,
          .freeze_biases = flags.freeze_biases};
}

[[noreturn]] void fail_diverged(const std::string& sign) {
  throw Error(
      fmt::format("training diverged: {}. Nothing was saved; try a smaller --lr, or scale "
                  "the data",
                  sign));
}

/// Returns the line that reports the epoch.
std::string train_epoch(Session& session, const Dataset& data, const EpochOptions& options,
                        std::int64_t epochs) {
  const std::string label = fmt::format("epoch {}/{}", options.epoch + 1, epochs);
  const Progress before = session.progress();
  const ProgressBar bar(label);
  const std::int64_t batches = data.batch_count(options);
  const std::int64_t batches_per_cell = (batches / ProgressBar::kCells) + 1;
  for (std::int64_t done = 1; done <= batches; ++done) {
    session.step(data.batch(done - 1, options));
    if (bar.is_shown() && done % batches_per_cell == 0) {
      bar.draw(static_cast<double>(done) / static_cast<double>(batches),
               session.progress().mean_loss_since(before));
    }
  }

  const Progress after = session.progress();
  const std::int64_t skipped = after.skipped_steps - before.skipped_steps;
  if (skipped == batches) fail_diverged(fmt::format("no step of {} had a finite loss", label));
  return fmt::format(
      "{}: loss {:.5g}{}", label, after.mean_loss_since(before),
      skipped > 0 ? fmt::format(" ({} steps skipped: loss not finite)", skipped) : "");
}

TrainingReport fit(Model& model, const TrainFlags& flags, LossKind loss, Device device,
                   const Examples& training, const NamedExamples* watched) {
  Session session(model, device, session_options(flags, loss));
  const Dataset data = training.upload(session);
  std::optional<Dataset> watched_data;
  if (watched != nullptr) watched_data = watched->examples.upload(session);
  std::cerr << fmt::format("training on {} ({}): {} rows, {} features, {} outputs\n", device.id(),
                           device.name(), training.rows(), model.inputs(), model.outputs());

  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t epoch = 0; epoch < flags.epochs; ++epoch) {
    const EpochOptions options{flags.batch_size, !flags.no_shuffle, flags.seed, epoch};
    std::string line = train_epoch(session, data, options, flags.epochs);
    if (watched_data) {
      line += fmt::format("; {} {}", watched->name, summary(session.evaluate(*watched_data)));
    }
    std::cerr << line + '\n';
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  session.sync_to(model);
  for (const auto& [name, parameter] : model.weights()) {
    if (!std::ranges::all_of(parameter.to_floats(), [](float x) { return std::isfinite(x); })) {
      fail_diverged(name + " is not finite");
    }
  }
  return {flags.out, flags.epochs, session.progress(), elapsed.count()};
}

}  // namespace

void train(const TrainFlags& flags, Device device) {
  const MnistFolder sets = locate(flags.source);
  if (!sets.train) {
    throw FileError(flags.source.data.string() + ": train-images-idx3-ubyte[.gz] is missing");
  }
  require_not_data(flags.out, sets);
  require_writable(flags.out);

  Examples training(*sets.train);
  auto test = sets.test ? std::optional(Examples(*sets.test)) : std::nullopt;
  Model model = flags.init ? model_from(*flags.init, flags.force_backpropagation)
                           : new_model(flags, training, test);
  const LossKind loss = flags.loss.value_or(training.usual_loss(model));
  training.require_fit(model, loss);
  if (test) test->require_fit(model, loss);

  // Each epoch reports on the first of these, and the end on the last.
  std::vector<NamedExamples> held_out;
  if (flags.validation > 0) {
    held_out.push_back({"validation", training.hold_out(flags.validation, flags.seed)});
  }
  if (test) held_out.push_back({"test", std::move(*test)});
  const TrainingReport run =
      fit(model, flags, loss, device, training, held_out.empty() ? nullptr : &held_out.front());

  if (held_out.empty()) held_out.push_back({"training", std::move(training)});
  const auto& [name, judged] = held_out.back();
  const Evaluation result = evaluate(model, judged, loss, device);
  if (!std::isfinite(result.loss)) fail_diverged("the final loss is not finite");
  Task{loss, result.accuracy.has_value()}.store_in(model);
  save_entity(model, flags.out);
  print({device, loss, name, judged.rows(), result, run}, flags.json);
}

}  // namespace trainer
