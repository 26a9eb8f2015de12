// Sets a run up, from flags or a checkpoint, and judges its result. run.cpp has the epochs.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>
#include <tuple>

#include <fmt/format.h>

#include "commands.hpp"
#include "report.hpp"
#include "run.hpp"
#include "stop_signal.hpp"

namespace trainer {
namespace {

using namespace tenure;

/// Among a checkpoint's settings.
constexpr const char* kDataKey = "data-checksum";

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
  Model model = load_model(file);
  model.metadata.clear();
  if (force_backpropagation) model.use_backpropagation();
  if (const auto mode = model.other_train_mode()) {
    throw FileError(fmt::format(
        "{}: the model is set to train by {}; pass --train-mode NormalBP to use backpropagation",
        file.string(), mode->name()));
  }
  return model;
}

Model new_model(const Recipe& recipe, const Examples& training,
                const std::optional<Examples>& test) {
  std::vector<std::int64_t> widths{training.features()};
  widths.insert(widths.end(), recipe.hidden.begin(), recipe.hidden.end());
  // A rare class may be in the test set alone.
  const bool test_has_classes = test && test->has_labels() && training.has_labels();
  widths.push_back(std::max(training.outputs(), test_has_classes ? test->outputs() : 0));
  return make_mlp(widths, {.activation = recipe.activation,
                           .seed = recipe.seed,
                           .batch_norm = recipe.batch_norm,
                           .dropout = recipe.dropout});
}

Recipe recipe_of(const StoredSettings& stored, const std::filesystem::path& file) {
  if (!stored.contains(kDataKey)) {
    throw FileError(file.string() +
                    ": tenure train did not save this checkpoint; "
                    "--init starts a new run from its weights");
  }
  try {
    return from_stored(stored);
  } catch (const UsageError& error) {
    throw FileError(fmt::format("{}: in its settings, {}", file.string(), error.what()));
  }
}

/// Where a run starts.
struct Start {
  explicit Start(const TrainFlags& flags) : recipe(flags.recipe) {
    if (flags.resume) {
      const DataPosition reached = checkpoint.emplace(load_checkpoint(*flags.resume)).position;
      stored = amended(checkpoint->settings, flags.recipe, flags.given);
      recipe = recipe_of(stored, *flags.resume);
      if (const std::int64_t begun = reached.epoch + (reached.batch > 0 ? 1 : 0);
          recipe.epochs < begun) {
        throw UsageError(fmt::format(
            "--epochs counts from the start of the run, which has reached epoch {}", begun));
      }
    }
    // Wrong usage is told before the data are read.
    std::ignore = recipe.make_optimizer();
    if (recipe.hidden.empty() && (recipe.batch_norm || recipe.dropout > 0)) {
      throw UsageError("--batch-norm and --dropout need a hidden layer");
    }
  }

  /// Fills in what depends on the model and the data.
  void settle(const TrainFlags& flags, const Examples& training,
              const std::optional<Examples>& test) {
    if (checkpoint) {
      model = checkpoint->model;
    } else {
      model = flags.init ? model_from(*flags.init, flags.force_backpropagation)
                         : new_model(recipe, training, test);
    }
    const LossKind loss = recipe.loss.value_or(training.usual_loss(model));
    recipe.loss = loss;
    if (const auto batch = model.fixed_batch_size()) {
      if (flags.given.contains("--batch-size") && recipe.batch_size != *batch) {
        throw UsageError(
            fmt::format("--batch-size must be {}, which the model's View fixes", *batch));
      }
      recipe.batch_size = *batch;
    }
    training.require_fit(model, loss);
    if (test) test->require_fit(model, loss);
    Task{loss, training.has_labels() || loss == LossKind::cross_entropy}.store_in(model);

    if (!checkpoint) {
      stored = to_stored(recipe, !flags.init);
      stored[kDataKey] = training.checksum();
    } else if (stored[kDataKey] != training.checksum()) {
      throw FileError(flags.source.data.string() +
                      ": these are not the data that the checkpoint was trained on; "
                      "--init starts a new run from its weights");
    }
  }

  [[nodiscard]] Session mount(Device device) const {
    Session session(model, device, recipe.session_options());
    if (checkpoint) {
      session.restore(*checkpoint);
      session.set_learning_rate(recipe.learning_rate);
    }
    return session;
  }

  Recipe recipe;
  std::optional<Checkpoint> checkpoint;
  Model model;
  StoredSettings stored;
};

}  // namespace

void train(const TrainFlags& flags, Device device) {
  if (!flags.out && !flags.resume) throw UsageError("--out is required");
  const std::filesystem::path out = flags.out ? *flags.out : *flags.resume;
  if (out.extension() == ".safetensors") {
    throw UsageError("--out is an ENTITY file; tenure convert makes safetensors from that");
  }
  Start start(flags);
  const MnistFolder sets = locate(flags.source);
  if (!sets.train) {
    throw FileError(flags.source.data.string() + ": train-images-idx3-ubyte[.gz] is missing");
  }
  require_not_data(out, sets);
  require_writable(out);

  Examples training(*sets.train);
  auto test = sets.test ? std::optional(Examples(*sets.test)) : std::nullopt;
  start.settle(flags, training, test);
  const Recipe& recipe = start.recipe;
  const LossKind loss = recipe.loss.value();

  // Each epoch reports on the first of these, and the end on the last.
  std::vector<NamedExamples> held_out;
  if (recipe.validation > 0) {
    held_out.push_back({"validation", training.hold_out(recipe.validation, recipe.seed)});
    held_out.back().examples.require_fit(start.model, loss);
  }
  if (test) held_out.push_back({"test", std::move(*test)});

  Run run(start.mount(device), recipe, start.stored, out);
  catch_stop_signals();
  std::cerr << fmt::format("training on {} ({}): {} rows, {} features, {} outputs\n", device.id(),
                           device.name(), training.rows(), start.model.inputs(),
                           start.model.outputs());
  const std::chrono::duration<double> elapsed =
      run.fit(training, held_out.empty() ? nullptr : &held_out.front());
  const Checkpoint end = run.checkpoint();

  if (held_out.empty()) held_out.push_back({"training", std::move(training)});
  const auto& [name, judged] = held_out.back();
  const Evaluation result = evaluate(end.model, judged, loss, device);
  if (!std::isfinite(result.loss)) run.fail_diverged("the final loss is not finite");
  save_checkpoint(end, out);
  print({device, loss, name, judged.rows(), result,
         TrainingReport{out, recipe.epochs, end.progress, elapsed.count()}},
        flags.json);
}

}  // namespace trainer
