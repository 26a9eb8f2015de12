// The `tenure` program: its flags, and its exit codes.
#include <cerrno>
#include <cstdio>
#include <iostream>
#include <new>
#include <system_error>

#include <CLI/CLI.hpp>

#include "commands.hpp"
#include "stop_signal.hpp"

namespace trainer {
namespace {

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

void add_data(CLI::App& command, std::filesystem::path& data) {
  add_path(command, "--data", data, "A folder in MNIST's layout, or an IDX or .npy file")
      ->required();
}

void add_data_flags(CLI::App& command, DataFlags& flags) {
  add_data(command, flags.data);
  add_path(command, "--labels", flags.labels, "For a data file: integer classes, or float targets");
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

void add_train_flags(CLI::App& command, TrainFlags& flags) {
  add_data_flags(command, flags.source);
  add_path(command, "--out", flags.out, "Where to save the model and its checkpoints");
  add_path(command, "--resume", flags.resume, "Go on with the run that saved this checkpoint");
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
  add_path(command, "IN", flags.in, "An ENTITY or safetensors file")->required();
  add_path(command, "OUT", flags.out, "A name that ends in .entity or .safetensors")->required();
  add_path(command, "--like", flags.like, "The model whose architecture a state_dict has");
  command.add_flag("--plain", flags.plain, "Fold batch norm and scaling away, for Welvet");
  command.add_flag("--model-only", flags.model_only, "Leave out the state of training");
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
    add_path(command, "MODEL", model, "An ENTITY file, or safetensors that Tenure saved")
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
  add_data_flags(eval_command, eval_flags.source);
  add_choice(eval_command, "--loss", eval_flags.loss, loss_choice(),
             "Usually the one it was trained with");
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

  ConvertFlags convert_flags;
  CLI::App& convert_command =
      *app.add_subcommand("convert", "Save a model for Welvet, PyTorch or Tenure");
  add_convert_flags(convert_command, convert_flags);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  if (train_command.parsed()) train(train_flags, device_named(device));
  if (eval_command.parsed()) eval(eval_flags, device_named(device));
  if (predict_command.parsed()) predict(predict_flags, device_named(device));
  if (inspect_command.parsed()) inspect(inspect_flags);
  if (convert_command.parsed()) convert(convert_flags);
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
  } catch (const Stopped& stop) {
    complain(stop.what(), kFailure);
    stop.end_process();
  } catch (const std::bad_alloc&) {
    return complain("out of host memory", kFailure);
  } catch (const std::exception& error) {
    return complain(error.what(), kFailure);
  }
}
