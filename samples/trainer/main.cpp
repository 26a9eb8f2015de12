// The `tenure` program: its commands, and its exit codes.
#include <cerrno>
#include <cstdio>
#include <new>
#include <system_error>

#include "flags.hpp"
#include "openblas.hpp"
#include "output/messages.hpp"
#include "training/stop_signal.hpp"

namespace trainer {
namespace {

using tenure::Device;

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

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
  const auto add_command = [&](const char* name, const char* help, auto& flags) {
    CLI::App* command = app.add_subcommand(name, help);
    add_flags(*command, flags);
    return command;
  };
  TrainFlags train_flags;
  EvalFlags eval_flags;
  PredictFlags predict_flags;
  EncodeFlags encode_flags;
  InspectFlags inspect_flags;
  ConvertFlags convert_flags;
  for (CLI::App* command :
       {add_command("train", "Train a model and save it", train_flags),
        add_command("eval", "Measure a model's loss and accuracy", eval_flags),
        add_command("predict", "Print a model's predictions as CSV", predict_flags)}) {
    command->add_option("--device", device, "The device to run on: auto, cpu or cuda[:N]")
        ->capture_default_str();
  }
  add_command("encode", "Print a table as the standardised numbers that a model trains on",
              encode_flags);
  add_command("inspect", "Verify a model and list its layers", inspect_flags);
  add_command("convert", "Save a model for Welvet, PyTorch or Tenure", convert_flags);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  if (app.got_subcommand("train")) {
    const Ranks& joined = ranks.emplace();
    train(train_flags, device_named(device, &joined), joined);
  }
  if (app.got_subcommand("eval")) eval(eval_flags, device_named(device));
  if (app.got_subcommand("predict")) predict(predict_flags, device_named(device));
  if (app.got_subcommand("encode")) encode(encode_flags);
  if (app.got_subcommand("inspect")) inspect(inspect_flags);
  if (app.got_subcommand("convert")) convert(convert_flags);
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
