// The `tenure` program: its flags, and its exit codes.
#include <cerrno>
#include <cstdio>
#include <new>
#include <system_error>

#include <CLI/CLI.hpp>

#include "commands/commands.hpp"
#include "openblas.hpp"
#include "output/messages.hpp"
#include "training/stop_signal.hpp"

namespace trainer {
namespace {

using tenure::DecimalMark;
using tenure::Device;

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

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
  add_choice(group, "--separator", table.separator,
             Choice<char>{{{"comma", ','}, {"semicolon", ';'}, {"tab", '\t'}, {"bar", '|'}}},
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
  add_columns(group, "--numeric", table.numeric, "Columns to read as numbers");
  add_columns(group, "--categorical", table.categorical, "Columns to read as categories");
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

void add_train_flags(CLI::App& command, TrainFlags& flags) {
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
}

void add_convert_flags(CLI::App& command, ConvertFlags& flags) {
  add_path(command, "IN", flags.in, "The ENTITY or safetensors file to read")->required();
  add_path(command, "OUT", flags.out,
           "The file to write, whose name ends in .entity or .safetensors")
      ->required();
  add_path(command, "--like", flags.like,
           "A model that gives the architecture, if IN is a PyTorch state_dict");
  command.add_flag(
      "--plain", flags.plain,
      "Fold batch norm and scaling into the dense layers, so that Welvet can run the model");
  command.add_flag("--model-only", flags.model_only, "Leave out a checkpoint's training state");
}

/// Makes the GPU current. Otherwise each process would also take memory on the first GPU.
Device current(Device gpu) {
  if (const auto why = gpu.why_no_kernels()) throw tenure::Error(gpu.id() + ": " + why->message);
  gpu.make_current();
  return gpu;
}

Device device_named(const std::string& name, const Ranks* ranks = nullptr) {
  if (name == "cpu") return Device::cpu();
  if (name == "auto" || name == "cuda") {
    const auto why = Device::why_no_gpu();
    if (!why) return current(ranks != nullptr ? ranks->local_gpu() : Device::best());
    if (name == "cuda") throw tenure::Error("no GPU is available (" + why->message + ")");
    note("using the CPU: {}", why->message);
    return Device::cpu();
  }
  const auto index = name.starts_with("cuda:") ? parse_number<int>(name.substr(5)) : std::nullopt;
  if (!index || *index < 0) throw UsageError("--device: " + name + " is not auto, cpu or cuda[:N]");
  return current(Device::cuda(*index));
}

/// Runs the command. `train` fills `ranks`, through which `main` then reports any error.
int run(int argc, char** argv, std::optional<Ranks>& ranks) {
  CLI::App app("Trains and runs dense networks, on a GPU or the CPU.", "tenure");
  app.set_version_flag("--version", fmt::format("{}.{}.{}", TENURE_VERSION_MAJOR,
                                                TENURE_VERSION_MINOR, TENURE_VERSION_PATCH));
  app.require_subcommand(1);
  std::string device = "auto";
  const auto add_device = [&](CLI::App& command) {
    command.add_option("--device", device, "The device to run on: auto, cpu or cuda[:N]")
        ->capture_default_str();
  };
  const auto add_json = [](CLI::App& command, bool& json) {
    command.add_flag("--json", json, "Print the result as one JSON object");
  };
  const auto add_model = [](CLI::App& command, std::filesystem::path& model) {
    add_path(command, "MODEL", model, "The model: an ENTITY file, or safetensors that Tenure saved")
        ->required();
  };

  TrainFlags train_flags;
  CLI::App& train_command = *app.add_subcommand("train", "Train a model and save it");
  add_train_flags(train_command, train_flags);
  add_device(train_command);
  add_json(train_command, train_flags.json);

  EvalFlags eval_flags;
  CLI::App& eval_command = *app.add_subcommand("eval", "Measure a model's loss and accuracy");
  add_model(eval_command, eval_flags.model);
  add_data_and_targets(eval_command, eval_flags.source);
  add_choice(eval_command, "--loss", eval_flags.loss, loss_choice(),
             "The loss to report; by default, the one that the model was trained with");
  add_device(eval_command);
  add_json(eval_command, eval_flags.json);

  PredictFlags predict_flags;
  CLI::App& predict_command = *app.add_subcommand("predict", "Print a model's predictions as CSV");
  add_model(predict_command, predict_flags.model);
  add_data(predict_command, predict_flags.source);
  predict_command.add_flag("--raw", predict_flags.raw,
                           "Print the model's raw outputs, with no header");
  add_device(predict_command);

  InspectFlags inspect_flags;
  CLI::App& inspect_command = *app.add_subcommand("inspect", "Verify a model and list its layers");
  add_model(inspect_command, inspect_flags.model);
  add_json(inspect_command, inspect_flags.json);

  ConvertFlags convert_flags;
  CLI::App& convert_command =
      *app.add_subcommand("convert", "Save a model for Welvet, PyTorch or Tenure");
  add_convert_flags(convert_command, convert_flags);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  if (train_command.parsed()) {
    const Ranks& joined = ranks.emplace();
    train(train_flags, device_named(device, &joined), joined);
  }
  if (eval_command.parsed()) eval(eval_flags, device_named(device));
  if (predict_command.parsed()) predict(predict_flags, device_named(device));
  if (inspect_command.parsed()) inspect(inspect_flags);
  if (convert_command.parsed()) convert(convert_flags);
  if (std::fflush(stdout) != 0) throw std::system_error(errno, std::generic_category(), "stdout");
  return 0;
}

}  // namespace
}  // namespace trainer

int main(int argc, char** argv) {
  using namespace trainer;
  correct_blas_kernels();
  const ExitExplanation explanation;
  std::optional<Ranks> ranks;
  const auto report_error = [&ranks](const char* cause, int exit_code) {
    if (ranks) {
      ranks->fail(cause, exit_code);
    } else {
      std::cerr << "tenure: " << cause << '\n';
    }
    return exit_code;
  };
  try {
    return run(argc, argv, ranks);
  } catch (const UsageError& error) {
    return report_error(error.what(), kWrongUsage);
  } catch (const FlagError& error) {
    return report_error(error.what(), kWrongUsage);
  } catch (const Stopped& stop) {
    report_error(stop.what(), kFailure);
    ranks.reset();
    stop.end_process();
  } catch (const std::bad_alloc&) {
    return report_error("out of host memory", kFailure);
  } catch (const std::exception& error) {
    return report_error(error.what(), kFailure);
  }
}
