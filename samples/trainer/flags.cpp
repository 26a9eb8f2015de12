#include "flags.hpp"

namespace trainer {
namespace {

using tenure::DateOrder;
using tenure::DecimalMark;

template <class Value, class T>
CLI::Option* add_choice(CLI::App& command, const std::string& flag, Value& value,
                        const Choice<T>& choice, const std::string& help) {
  const auto store = [=, &value](const std::string& name) { value = choice.parse(flag, name); };
  return command.add_option_function<std::string>(flag, store, help)->type_name(choice.type_name());
}

template <class Path>
CLI::Option* add_path(CLI::App& command, const std::string& flag, Path& path,
                      const std::string& help) {
  const auto store = [flag, &path](const std::string& text) {
    if (text.empty()) throw CLI::ValidationError(flag, "the path is empty");
    path = text;
  };
  return command.add_option_function<std::string>(flag, store, help)->type_name("PATH");
}

void add_columns(CLI::App& command, const std::string& flag, std::vector<std::string>& lists,
                 const std::string& help) {
  command.add_option(flag, lists, help)->type_name("COLUMN,...")->allow_extra_args(false);
}

/// Adds the flags that every command which reads data has.
void add_data(CLI::App& command, DataFlags& flags) {
  add_path(command, "--data", flags.data,
           "The data: a CSV, TSV, IDX or .npy file, or a folder in MNIST's layout")
      ->required();
  CLI::App& group = *command.add_option_group("Reading a table");
  TableFlags& table = flags.table;
  group
      .add_option("--encoding", table.charset,
                  "The character set, such as cp1251; by default Unicode, or else Windows-1252")
      ->type_name("NAME");
  add_choice(group, "--separator", table.separator,
             Choice<char>{
                 {{"comma", ','}, {"semicolon", ';'}, {"tab", '\t'}, {"bar", '|'}, {"space", ' '}}},
             "The character between cells; detected by default");
  add_choice(group, "--decimal", table.mark,
             Choice<DecimalMark>{{{"point", DecimalMark::point}, {"comma", DecimalMark::comma}}},
             "The decimal mark of numbers; detected by default");
  const auto store_header = [&table](const std::string& text) {
    constexpr Range<std::int64_t> kLines{1, kMaxHeaderLine, "none, or a line from 1 to 100000"};
    table.header_line = text == "none" ? 0 : kLines.parse("--header", text);
  };
  group
      .add_option_function<std::string>(
          "--header", store_header,
          "The line that has the column names, or none; detected by default")
      ->type_name("LINE|none");
  group
      .add_option("--missing", table.missing.added,
                  "A word that stands for a missing value, as NA does; may be repeated")
      ->type_name("WORD")
      ->allow_extra_args(false);
  group
      .add_option("--not-missing", table.missing.removed,
                  "A word such as NA that is a label, not a missing value; may be repeated")
      ->type_name("WORD")
      ->allow_extra_args(false);
  add_columns(group, "--ignore", table.ignored, "Columns to leave out of the inputs");
  add_columns(group, "--numeric", table.numeric,
              "Columns to read as numbers, in which any word is a missing value");
  add_choice(group, "--date-order", table.date_order,
             Choice<DateOrder>{
                 {{"dmy", DateOrder::dmy}, {"mdy", DateOrder::mdy}, {"ymd", DateOrder::ymd}}},
             "The order of day, month and year; by default the dates must show it");
  group.add_flag("--allow-unknown", table.allows_unknown,
                 "Go on although the model knows no cell of a column");
}

void add_data_and_targets(CLI::App& command, DataFlags& flags) {
  add_data(command, flags);
  add_path(command, "--labels", flags.labels,
           "The file of integer classes or float targets, for IDX or .npy data");
  command.add_option("--target", flags.table.target, "The table column to predict")
      ->type_name("COLUMN")
      ->excludes("--labels");
}

void add_column_choices(CLI::App& command, TableFlags& table) {
  CLI::App& group = *command.add_option_group("Learning from a table");
  add_choice(group, "--task", table.classifies,
             Choice<bool>{{{"classification", true}, {"regression", false}}},
             "Whether to predict a class or a number; inferred from the target by default");
  add_columns(group, "--categorical", table.categorical,
              "Columns to read as categories, with one for each spelling");
  add_columns(group, "--dates", table.dates,
              "Columns of dates, to use as a trend, a season and a weekday");
  group.add_flag("--log-target", table.log_target,
                 "Learn the logarithm of a count or an amount, so that no answer is negative");
  group.add_flag("--keep-outliers", table.keeps_outliers,
                 "Do not clip numbers that lie far from all the others");
}

CLI::Option* add_setting(CLI::App& command, const Setting& setting, TrainFlags& flags) {
  const auto store = [&](const std::string& text) {
    setting.parse(flags.recipe, text);
    flags.given.insert(setting.flag);
  };
  if (setting.type_name.empty()) {
    return command.add_flag_callback(setting.flag, [store] { store("true"); }, setting.help);
  }
  return command.add_option_function<std::string>(setting.flag, store, setting.help)
      ->type_name(setting.type_name)
      ->default_str(setting.show(flags.recipe));
}

void add_rank_flags(CLI::App& command, AllReduceFlags& flags) {
  using Through = AllReduceFlags::Through;
  CLI::App& group = *command.add_option_group("Under mpirun");
  add_choice(
      group, "--all-reduce", flags.through,
      Choice<Through>{{{"auto", Through::best}, {"nccl", Through::nccl}, {"mpi", Through::mpi}}},
      "How the ranks sum their gradients; by default NCCL on GPUs where it starts, or else MPI");
  const auto store_timeout = [&flags](const std::string& text) {
    constexpr Range<double> kSeconds{0.001, 1e9, "a number of seconds from 0.001 to 1e9"};
    flags.nccl_timeout_seconds = kSeconds.parse("--nccl-timeout", text);
  };
  group
      .add_option_function<std::string>("--nccl-timeout", store_timeout,
                                        "How long NCCL may take to start, or over one step")
      ->type_name("SECONDS")
      ->default_str(fmt::to_string(flags.nccl_timeout_seconds));
}

void add_json(CLI::App& command, bool& json) {
  command.add_flag("--json", json, "Print the result as one JSON object");
}

void add_metrics_flag(CLI::App& command, bool& metrics) {
  command.add_flag("--metrics", metrics,
                   "Also print the trivial baseline, AUC, and each class's precision and recall");
}

void add_model(CLI::App& command, std::filesystem::path& model) {
  add_path(command, "MODEL", model, "The model: an ENTITY file, or safetensors that Tenure saved")
      ->required();
}

}  // namespace

void add_flags(CLI::App& command, TrainFlags& flags) {
  add_data_and_targets(command, flags.source);
  add_column_choices(command, flags.source.table);
  add_rank_flags(command, flags.all_reduce);
  add_path(command, "--out", flags.out, "Where to save the model and its checkpoints");
  add_path(command, "--resume", flags.resume, "Continue the run that saved this checkpoint");
  add_path(command, "--plot", flags.plot, "Where to draw the learning curves, as SVG");
  command.add_flag("--stream", flags.streams,
                   "Stream the rows from host memory, even if they would fit the GPU");
  auto* init = add_path(command, "--init", flags.init, "Start from this model's weights");
  add_choice(command, "--train-mode", flags.force_backpropagation,
             Choice<bool>{{{"NormalBP", true}}},
             "Train by backpropagation, whatever mode the model asks for")
      ->needs(init);
  for (const Setting& setting : settings()) {
    CLI::Option* option = add_setting(command, setting, flags);
    if (setting.kind == Setting::Kind::architecture) init->excludes(option);
  }
  auto* own = add_path(command, "--validation-data", flags.validation_data,
                       "A file of validation rows, in place of a share of --data")
                  ->excludes("--validation");
  add_path(command, "--validation-labels", flags.validation_labels,
           "The targets of --validation-data, if that is an IDX or .npy file")
      ->needs(own);
  add_metrics_flag(command, flags.metrics);
  add_json(command, flags.json);
}

void add_flags(CLI::App& command, EvalFlags& flags) {
  add_model(command, flags.model);
  add_data_and_targets(command, flags.source);
  add_choice(command, "--loss", flags.loss, loss_choice(),
             "The loss to report; by default, the one that the model was trained with");
  add_metrics_flag(command, flags.metrics);
  add_json(command, flags.json);
}

void add_flags(CLI::App& command, PredictFlags& flags) {
  add_model(command, flags.model);
  add_data(command, flags.source);
  add_columns(command, "--keep", flags.kept, "Columns to print before each answer, such as an id");
  command.add_flag("--probabilities", flags.probabilities, "Also print each class's probability");
  command.add_flag("--raw", flags.raw, "Print the model's raw outputs, with no header")
      ->excludes("--probabilities");
}

void add_flags(CLI::App& command, EncodeFlags& flags) {
  add_model(command, flags.model);
  add_data(command, flags.source);
}

void add_flags(CLI::App& command, InspectFlags& flags) {
  add_model(command, flags.model);
  add_json(command, flags.json);
}

void add_flags(CLI::App& command, ConvertFlags& flags) {
  add_path(command, "IN", flags.in, "The ENTITY or safetensors file to read")->required();
  add_path(command, "OUT", flags.out,
           "The file to write, whose name ends in .entity or .safetensors")
      ->required();
  add_path(
      command, "--like", flags.like,
      "A model that gives what IN lacks: a state_dict's layers, or a table's columns and labels");
  add_choice(
      command, "--scaling", flags.scaling,
      Choice<ScalingPlace>{{{"folded", ScalingPlace::folded}, {"outside", ScalingPlace::outside}}},
      "Where a plain model's standardisation is; outside, Welvet can go on training it");
  command.add_flag(
      "--plain", flags.plain,
      "Fold batch norm and scaling into the dense layers, so that Welvet can run the model");
  command.add_flag("--model-only", flags.model_only, "Leave out a checkpoint's training state");
}

}  // namespace trainer
