#include "setup.hpp"

#include <algorithm>
#include <tuple>

#include "output/messages.hpp"
#include "tables.hpp"

namespace trainer {
namespace {

using namespace tenure;

/// The key of the data's checksum in a checkpoint's settings.
constexpr const char* kDataKey = "data-checksum";

Model model_from(const std::filesystem::path& file, bool force_backpropagation) {
  Model model = load_model(file);
  std::erase_if(model.metadata, [](const auto& entry) { return entry.first != Encoding::kKey; });
  if (force_backpropagation) model.use_backpropagation();
  if (const auto mode = model.other_train_mode()) {
    fail(file, "the model is set to train by {}; pass --train-mode NormalBP to use backpropagation",
         mode->name());
  }
  return model;
}

Model new_model(const Recipe& recipe, const TrainingData& data) {
  std::vector<std::int64_t> widths{data.training.features()};
  widths.insert(widths.end(), recipe.hidden.begin(), recipe.hidden.end());
  // A rare class may occur only in the test set.
  const bool test_has_classes = data.test && data.test->has_labels() && data.training.has_labels();
  widths.push_back(std::max(data.training.outputs(), test_has_classes ? data.test->outputs() : 0));
  return make_mlp(widths, {.activation = recipe.activation,
                           .seed = recipe.seed,
                           .batch_norm = recipe.batch_norm,
                           .dropout = recipe.dropout});
}

Recipe recipe_of(const StoredSettings& stored, const std::filesystem::path& file) {
  if (!stored.contains(kDataKey)) {
    fail(file,
         "tenure train did not save this checkpoint; --init starts a new run from its weights");
  }
  try {
    return from_stored(stored);
  } catch (const UsageError& error) {
    fail(file, "in its settings, {}", error.what());
  }
}

}  // namespace

RunSetup::RunSetup(const TrainFlags& flags) : recipe(flags.recipe), flags_(flags) {
  if (flags.resume) load_checkpoint_and_recipe();
  std::ignore = recipe.make_optimizer();
  if (recipe.hidden.empty() && (recipe.batch_norm || recipe.dropout > 0)) {
    throw UsageError("--batch-norm and --dropout need a hidden layer");
  }
  if (flags.init && !flags.resume) model_ = model_from(*flags.init, flags.force_backpropagation);
  if (model_) encoding_ = Encoding::of(*model_, flags.resume ? *flags.resume : flags.init.value());

  reads_table_ = is_table(flags.source, encoding_ && !flags.source.labels);
  if (!reads_table_) return;
  if (model_ && encoding_ && checkpoint_) {
    take_scalings(*checkpoint_, *encoding_);
    model_ = checkpoint_->model;
  } else if (model_ && encoding_) {
    take_scalings(*model_, *encoding_);
  }
  const bool needs_whole_batches = model_ && model_->fixed_batch_size();
  if (!checkpoint_ && !flags.given.contains("--validation") && !needs_whole_batches)
    recipe.validation = 0.1;
}

void RunSetup::load_checkpoint_and_recipe() {
  const std::filesystem::path& file = flags_.resume.value();
  const Checkpoint& checkpoint = checkpoint_.emplace(load_checkpoint(file));
  model_ = checkpoint.model;
  stored = amended(checkpoint.settings, flags_.recipe, flags_.given);
  recipe = recipe_of(stored, file);
  const std::int64_t begun = checkpoint.position.epoch + (checkpoint.position.batch > 0 ? 1 : 0);
  if (recipe.epochs < begun) {
    throw UsageError(fmt::format(
        "--epochs counts from the start of the run, which has reached epoch {}", begun));
  }
}

TrainingData RunSetup::read_data() {
  if (!reads_table_) return read_training_arrays(flags_.source);
  TrainingData data = model_ ? read_training_table(flags_.source, recipe, *model_, encoding_)
                             : read_training_table(flags_.source, recipe);
  if (!data.validation && recipe.validation > 0 && flags_.given.contains("--validation") &&
      !checkpoint_) {
    fail(flags_.source.data, "--validation {} of {} rows leaves none for validation",
         recipe.validation, data.training.rows());
  }
  return data;
}

void RunSetup::resolve_batch_size() {
  const auto batch = model_.value().fixed_batch_size();
  if (!batch) return;
  if (flags_.given.contains("--batch-size") && recipe.batch_size != *batch) {
    throw UsageError(fmt::format("--batch-size must be {}, which the model's View fixes", *batch));
  }
  recipe.batch_size = *batch;
}

/// Chooses the epochs and the patience from numbers of steps, since ten epochs of a small table are
/// too few steps to learn from.
void RunSetup::choose_table_epochs(const TrainingData& data) {
  const std::int64_t batches = ((data.training.rows() - 1) / recipe.batch_size) + 1;
  const auto epochs_for = [batches](std::int64_t steps, std::int64_t least, std::int64_t most) {
    return std::clamp((steps + batches - 1) / batches, least, most);
  };
  // With fewer validation rows, chance would pick the best epoch.
  constexpr std::int64_t kMinValidationRows = 30;
  if (!flags_.given.contains("--patience") && data.validation &&
      data.validation->rows() >= kMinValidationRows)
    recipe.patience = epochs_for(500, 5, 50);
  // Without early stopping, a regression overfits a small table sooner than a classifier does.
  const std::int64_t max_without_patience = data.training.has_labels() ? 200 : 60;
  recipe.epochs = recipe.patience > 0 ? epochs_for(30'000, 10, 1000)
                                      : epochs_for(1000, 10, max_without_patience);
}

TrainingData RunSetup::load_data() {
  TrainingData data = read_data();
  Model& model = model_ ? *model_ : model_.emplace(new_model(recipe, data));
  const LossKind loss = recipe.loss.value_or(data.training.default_loss(model));
  recipe.loss = loss;
  resolve_batch_size();
  data.training.require_fit(model, loss);
  const std::string checksum = data.training.checksum();
  if (!reads_table_ && recipe.validation > 0) {
    data.validation = data.training.hold_out(recipe.validation, recipe.seed);
  }
  if (data.validation) data.validation->require_fit(model, loss);
  if (data.test) data.test->require_fit(model, loss);
  if (recipe.patience > 0 && !data.validation)
    throw UsageError("--patience needs --validation rows");
  Task{loss, data.training.has_labels() || loss == LossKind::cross_entropy}.store_in(model);

  if (!checkpoint_) {
    if (data.encoding) data.encoding->store_in(model);
    if (reads_table_ && !flags_.given.contains("--epochs")) choose_table_epochs(data);
    stored = to_stored(recipe, !flags_.init);
    stored[kDataKey] = checksum;
  } else if (stored[kDataKey] != checksum) {
    fail(flags_.source.data,
         "these are not the data that the checkpoint was trained on; "
         "--init starts a new run from its weights");
  }
  return data;
}

Session RunSetup::make_session(Device device, const Ranks& ranks) const {
  SessionOptions options = recipe.session_options();
  options.communicator = ranks.communicator(device, flags_.all_reduce);
  Session session(model_.value(), device, options);
  ranks.share_cores(session.stream());
  if (session.precision() != options.precision) {
    note("{} has no {}, so it multiplies in {}", device.name(), name_of(options.precision),
         name_of(session.precision()));
  }
  // With fewer rows, the launches set the time on any path.
  constexpr std::int64_t kRowsWorthFusing = 1024;
  if (device.is_cuda() && recipe.batch_size >= kRowsWorthFusing) {
    if (const auto why = session.why_not_fused()) note("the layers are not fused, since {}", *why);
  }
  if (checkpoint_) {
    session.restore(*checkpoint_);
    session.set_learning_rate(recipe.learning_rate);
  }
  return session;
}

}  // namespace trainer
