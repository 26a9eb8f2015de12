// The `tenure` program: its flags, and its exit codes.
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <iostream>
#include <limits>
#include <new>
#include <sstream>
#include <system_error>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "commands.hpp"

namespace trainer {
namespace {

using tenure::Device;

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

/// Strictly decimal, where CLI11 would read 010 as 8 and wrap -1 around.
template <class T>
std::optional<T> parse_number(const std::string& text) {
  T number{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

template <class T>
struct Range {
  T least;
  T most;
  const char* words;

  T parse(const std::string& flag, const std::string& text) const {
    const auto number = parse_number<T>(text);
    if (number && *number >= least && *number <= most) return *number;
    throw CLI::ValidationError(flag, fmt::format("\"{}\" is not {}", text, words));
  }
};

constexpr Range<std::int64_t> kCount{1, std::numeric_limits<std::int32_t>::max(),
                                     "a whole number from 1 to 2^31 - 1"};

template <class T>
void add_number(CLI::App& command, const std::string& flag, T& value, Range<T> range,
                const std::string& help) {
  const auto store = [=, &value](const std::string& text) { value = range.parse(flag, text); };
  command.add_option_function<std::string>(flag, store, help)
      ->type_name(std::is_integral_v<T> ? "N" : "X")
      ->default_str(fmt::to_string(value));
}

template <class Value, class T>
CLI::Option* add_choice(CLI::App& command, const std::string& flag, Value& value,
                        const std::map<std::string, T>& choices, const std::string& help) {
  const auto store = [choices, &value](const std::string& name) { value = choices.at(name); };
  return command.add_option_function<std::string>(flag, store, help)
      ->transform(CLI::IsMember(choices, CLI::ignore_case, CLI::ignore_underscore))
      ->type_name("NAME");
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

void add_data(CLI::App& command, std::filesystem::path& data) {
  add_path(command, "--data", data, "A folder in MNIST's layout, or an IDX or .npy file")
      ->required();
}

void add_data_flags(CLI::App& command, DataFlags& flags, std::optional<LossKind>& loss) {
  add_data(command, flags.data);
  add_path(command, "--labels", flags.labels, "For a data file: integer classes, or float targets");
  add_choice(command, "--loss", loss, losses_by_name(),
             "Usually cross_entropy for classes and mse for floats");
}

std::vector<std::int64_t> parse_widths(const std::string& list) {
  std::vector<std::int64_t> widths;
  if (list.empty() || list == "none") return widths;
  std::istringstream items(list + ",");
  for (std::string width; std::getline(items >> std::ws, width, ',');) {
    widths.push_back(kCount.parse("--hidden", width));
  }
  return widths;
}

void add_model_flags(CLI::App& command, TrainFlags& flags) {
  using tenure::Activation;
  const auto store_widths = [&flags](const std::string& list) {
    flags.hidden = parse_widths(list);
  };
  auto* hidden = command
                     .add_option_function<std::string>("--hidden", store_widths,
                                                       "Widths of the hidden layers, or none")
                     ->type_name("N,...")
                     ->default_str("256,128");
  std::map<std::string, Activation> activations;
  for (const Activation activation : tenure::kActivations) {
    activations.emplace(name_of(activation), activation);
  }
  auto* activation =
      add_choice(command, "--activation", flags.activation, activations, "Of the hidden layers")
          ->default_str("ReLU");
  auto* init = add_path(command, "--init", flags.init, "Start from this model's weights")
                   ->excludes(hidden, activation);
  add_choice(command, "--train-mode", flags.force_backpropagation,
             std::map<std::string, bool>{{"NormalBP", true}},
             "Train by backpropagation, whatever mode the model asks for")
      ->needs(init);
  command.add_flag("--freeze-biases", flags.freeze_biases, "Leave biases as they are");
}

void add_training_flags(CLI::App& command, TrainFlags& flags) {
  using tenure::Precision;
  using Optimizers = std::map<std::string, OptimizerKind>;
  using Precisions = std::map<std::string, Precision>;
  add_number(command, "--label-smoothing", flags.label_smoothing, {0, 1, "from 0 to 1"},
             "For cross_entropy");
  add_choice(command, "--optimizer", flags.optimizer,
             Optimizers{{"adam", OptimizerKind::adam}, {"sgd", OptimizerKind::sgd}}, "")
      ->default_str("adam");
  add_number(command, "--lr", flags.learning_rate,
             {0, std::numeric_limits<float>::max(), "a finite number from 0"}, "The learning rate");
  add_number(command, "--epochs", flags.epochs, kCount, "Passes over the data");
  add_number(command, "--batch-size", flags.batch_size, kCount, "Rows in each step");
  add_number(command, "--validation", flags.validation,
             {0, 1 - std::numeric_limits<double>::epsilon(), "from 0 to below 1"},
             "The share of the training rows to hold out");
  command.add_flag("--no-shuffle", flags.no_shuffle, "Take the rows in order");
  add_number(command, "--seed", flags.seed,
             {0, std::numeric_limits<std::uint64_t>::max(), "a whole number from 0"},
             "For the first weights and the order of rows");
  add_choice(command, "--precision", flags.precision,
             Precisions{{"fp32", Precision::fp32}, {"tf32", Precision::tf32}}, "Of matrix products")
      ->default_str("fp32");
}

Device device_named(const std::string& name) {
  if (name == "auto") return Device::best();
  if (name == "cpu") return Device::cpu();
  if (name == "cuda") return Device::cuda();
  const auto index = name.starts_with("cuda:") ? parse_number<int>(name.substr(5)) : std::nullopt;
  if (!index || *index < 0) throw UsageError("--device: " + name + " is not auto, cpu or cuda[:N]");
  return Device::cuda(*index);
}

int run(int argc, char** argv) {
  CLI::App app("Trains and runs dense networks, on a GPU or the CPU.", "tenure");
  app.set_version_flag("--version", TENURE_VERSION);
  app.require_subcommand(1);
  std::string device = "auto";
  const auto add_device = [&](CLI::App& command) {
    command.add_option("--device", device, "auto, cpu or cuda[:N]")->capture_default_str();
  };
  const auto add_json = [](CLI::App& command, bool& json) {
    command.add_flag("--json", json, "Print the result as one JSON object");
  };
  const auto add_model = [](CLI::App& command, std::filesystem::path& model) {
    add_path(command, "MODEL", model, "An ENTITY file")->required();
  };

  TrainFlags train_flags;
  CLI::App& train_command = *app.add_subcommand("train", "Train a model and save it");
  add_data_flags(train_command, train_flags.source, train_flags.loss);
  add_path(train_command, "--out", train_flags.out, "Where to save the model")->required();
  add_model_flags(train_command, train_flags);
  add_training_flags(train_command, train_flags);
  add_device(train_command);
  add_json(train_command, train_flags.json);

  EvalFlags eval_flags;
  CLI::App& eval_command = *app.add_subcommand("eval", "Measure a model's loss and accuracy");
  add_model(eval_command, eval_flags.model);
  add_data_flags(eval_command, eval_flags.source, eval_flags.loss);
  add_device(eval_command);
  add_json(eval_command, eval_flags.json);

  PredictFlags predict_flags;
  CLI::App& predict_command = *app.add_subcommand("predict", "Print a model's answers as CSV");
  add_model(predict_command, predict_flags.model);
  add_data(predict_command, predict_flags.data);
  predict_command.add_flag("--raw", predict_flags.raw, "The outputs themselves, with no header");
  add_device(predict_command);

  InspectFlags inspect_flags;
  CLI::App& inspect_command = *app.add_subcommand("inspect", "Verify a model and list its layers");
  add_model(inspect_command, inspect_flags.model);
  add_json(inspect_command, inspect_flags.json);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  if (train_command.parsed()) train(train_flags, device_named(device));
  if (eval_command.parsed()) eval(eval_flags, device_named(device));
  if (predict_command.parsed()) predict(predict_flags, device_named(device));
  if (inspect_command.parsed()) inspect(inspect_flags);
  if (std::fflush(stdout) != 0) throw std::system_error(errno, std::generic_category(), "stdout");
  return 0;
}

int complain(const char* cause, int exit_code) {
  std::cerr << "tenure: " << cause << '\n';
  return exit_code;
}

}  // namespace
}  // namespace trainer

int main(int argc, char** argv) {
  using namespace trainer;
  try {
    return run(argc, argv);
  } catch (const UsageError& error) {
    return complain(error.what(), kWrongUsage);
  } catch (const std::bad_alloc&) {
    return complain("out of host memory", kFailure);
  } catch (const std::exception& error) {
    return complain(error.what(), kFailure);
  }
}
