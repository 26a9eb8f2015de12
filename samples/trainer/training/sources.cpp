#include "sources.hpp"

#include <algorithm>
#include <utility>

#include "output/messages.hpp"
#include "tables.hpp"

namespace trainer {
namespace {

using namespace tenure;
namespace fs = std::filesystem;

/// Finds the array files. A single file with its --labels counts as a training set with no test
/// set.
MnistFolder locate(const DataFlags& flags) {
  if (fs::is_directory(flags.data)) {
    if (flags.labels) throw UsageError("--labels goes with a data file; a folder has its own");
    return find_mnist(flags.data);
  }
  if (!flags.labels) throw UsageError("--labels is required when --data is an IDX or .npy file");
  return {.train = DataFiles{flags.data, *flags.labels}};
}

DataFiles set_to_apply(const MnistFolder& sets) {
  return sets.test ? *sets.test : sets.train.value();
}

Examples encoded(const Table& table, const Encoding& encoding, const Encoder& encoder,
                 const RowSet& rows) {
  return {{table.file(), table.file()},
          encoder.inputs(rows),
          encoder.targets(rows),
          encoding.output_scaling.value_or(Affine{}).factor};
}

TrainingData encoded(const Table& table, const Encoding& encoding, const Encoder& encoder,
                     const Split& split) {
  TrainingData data{.training = encoded(table, encoding, encoder, split.training),
                    .encoding = encoding};
  if (std::ranges::count(split.validation, true) > 0) {
    data.validation = encoded(table, encoding, encoder, split.validation);
  }
  return data;
}

[[noreturn]] void ask_for_target(const Table& table) {
  throw UsageError("--target is required for a table, to name one of its columns: " +
                   table.list_names());
}

/// The model's own encoding, which the flags must agree with, or a plain one if it has none.
Encoding encoding_for(const Table& table, const TableFlags& flags, const Model& model,
                      std::optional<Encoding> own) {
  if (own) {
    require_flags_agree(table, flags, *own);
    return std::move(*own);
  }
  const auto task = Task::of(model);
  const bool classifies = flags.classifies.value_or(task ? task->classifies : model.outputs() > 1);
  Encoding plain = plain_encoding(table, flags, model.inputs(),
                                  classifies ? std::max<std::int64_t>(model.outputs(), 2) : 0);
  require_flags_agree(table, flags, plain);
  return plain;
}

RowSet labelled_rows(const Table& table, const Encoding& encoding, const Encoder& encoder) {
  const RowSet rows = rows_with_target(table, encoder.target_column(),
                                       !encoding.target.value().is_number(), encoder.missing());
  note_rows_without_target(table, encoder.target_column(), rows);
  return rows;
}

}  // namespace

bool is_table(const DataFlags& flags, bool is_expected) {
  std::error_code error;
  const fs::file_status status = fs::status(flags.data, error);
  if (error) fail(flags.data, "cannot open: {}", error.message());
  const bool has_table_flags = flags.table != TableFlags{};
  const bool is_one = fs::is_regular_file(status)
                          ? !holds_array(flags.data)
                          : !fs::is_directory(status) && (is_expected || has_table_flags);
  if (is_one && flags.labels) {
    fail(flags.data,
         "this is neither an IDX nor a .npy file, which --labels goes with; for a "
         "table, --target names a column");
  }
  if (!is_one && has_table_flags) {
    throw UsageError(
        fmt::format("--target and the other flags for tables do not go with {}, which "
                    "is no table",
                    flags.data.string()));
  }
  return is_one;
}

std::vector<fs::path> files_of(const DataFlags& flags, bool is_a_table) {
  if (is_a_table) return {flags.data};
  const MnistFolder sets = locate(flags);
  std::vector<fs::path> files;
  for (const auto& set : {sets.train, sets.test}) {
    if (set) files.insert(files.end(), {set->inputs, set->targets});
  }
  return files;
}

TrainingData read_training_arrays(const DataFlags& flags) {
  const MnistFolder sets = locate(flags);
  if (!sets.train) fail(flags.data, "train-images-idx3-ubyte[.gz] is missing");
  TrainingData data{Examples(*sets.train)};
  if (sets.test) data.test.emplace(*sets.test);
  return data;
}

TrainingData read_training_table(const DataFlags& flags, const Recipe& recipe) {
  const Table table = read_table(flags.data, flags.table, std::nullopt, print_note);
  if (!flags.table.target) ask_for_target(table);
  TableFlags asked = flags.table;
  if (!asked.classifies && recipe.loss && recipe.loss != LossKind::mse) asked.classifies = true;
  const auto [encoding, split] = learn_encoding(table, asked, recipe.validation, recipe.seed);
  return encoded(table, encoding, Encoder(table, encoding, asked, Encoder::Use::first_training),
                 split);
}

TrainingData read_training_table(const DataFlags& flags, const Recipe& recipe, const Model& model,
                                 std::optional<Encoding> encoding) {
  const Table table = read_table(flags.data, flags.table, encoding, print_note);
  if (!flags.table.target && !encoding) ask_for_target(table);
  const Encoding used = encoding_for(table, flags.table, model, std::move(encoding));
  const Encoder encoder(table, used, flags.table, Encoder::Use::with_targets);
  Split split(labelled_rows(table, used, encoder), recipe.validation, recipe.seed);
  if (!used.target.value().is_number()) split.keep_rare_classes(table, encoder.target_column());
  return encoded(table, used, encoder, split);
}

Inference::Inference(const fs::path& model_file, DataFlags flags)
    : source(std::move(flags)),
      model(load_model(model_file)),
      encoding(Encoding::of(model, model_file)),
      reads_table(is_table(source, encoding && !source.labels)) {
  if (reads_table && encoding) take_scalings(model, *encoding);
}

Examples Inference::read_examples() {
  if (!reads_table) {
    const MnistFolder sets = locate(source);
    if (sets.test) set = "test";
    return Examples(set_to_apply(sets));
  }
  const Table table = read_table(source.data, source.table, encoding, print_note);
  if (!source.table.target && !encoding) ask_for_target(table);
  const Encoding used = encoding_for(table, source.table, model, encoding);
  const Encoder encoder(table, used, source.table, Encoder::Use::with_targets);
  return encoded(table, used, encoder, labelled_rows(table, used, encoder));
}

HostMatrix Inference::read_inputs() {
  if (!reads_table) {
    if (fs::is_directory(source.data)) source.data = set_to_apply(find_mnist(source.data)).inputs;
    return tenure::read_inputs(source.data);
  }
  const Table table = read_table(source.data, source.table, encoding, print_note);
  const Encoding used = encoding_for(table, source.table, model, encoding);
  return encode_for_prediction(table, used, source.table);
}

}  // namespace trainer
