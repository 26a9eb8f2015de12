// The other process of the tests of saving.
//
//   io_saver forever FILE             saves ever later checkpoints, until it is killed
//   io_saver train FILE STEPS DEVICE  takes steps from the checkpoint in FILE, and saves it again
//   io_saver large FILE MIB           prints the size, and what a save and a load take beyond it
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#ifdef _WIN32
#include <windows.h>
// After <windows.h>, which it needs.
#include <psapi.h>
#endif

#include <tenure/io.hpp>

namespace {

using namespace tenure;
namespace fs = std::filesystem;

[[noreturn]] void save_forever(const fs::path& file) {
  Checkpoint checkpoint{.model = make_mlp({512, 512}), .learning_rates = {1}};
  for (;; ++checkpoint.progress.steps) save_checkpoint(checkpoint, file);
}

void train(const fs::path& file, int steps, Device device) {
  const Checkpoint start = load_checkpoint(file);
  Session session(start.model, device, {.objective = CrossEntropy{}, .optimizer = AdamW{}});
  session.restore(start);
  Tensor<float> inputs(session.pool(), {30, start.model.inputs()}, session.stream());
  Tensor<float> targets(session.pool(), {30, start.model.outputs()}, session.stream());
  fill_random(inputs, Uniform{.seed = 1}, session.stream());
  fill_random(targets, Uniform{.seed = 2}, session.stream());
  for (int step = 0; step < steps; ++step) {
    const DataPosition at = session.position();
    session.step(Dataset(inputs, targets).batch(at.batch, {.batch_size = 8, .epoch = at.epoch}));
  }
  save_checkpoint(session.checkpoint(), file);
}

/// Of this program alone, where getrusage would count its parent's from before the exec.
std::int64_t peak_mib() {
#ifdef _WIN32
  PROCESS_MEMORY_COUNTERS counters{};
  ::GetProcessMemoryInfo(::GetCurrentProcess(), &counters, sizeof(counters));
  return static_cast<std::int64_t>(counters.PeakWorkingSetSize >> 20);
#else
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  std::int64_t kib = 0;
  status >> kib;
  return kib / 1024;
#endif
}

void measure(const fs::path& file, std::int64_t mib) {
  constexpr std::int64_t kFloatsInMib = 1 << 18;
  const std::int64_t expected = peak_mib() + mib;
  {
    std::vector bytes(mib << 20, std::byte{1});
    const Model model{Stack{{Dense{{{mib, kFloatsInMib}, Storage::float32, std::move(bytes)}}}}};
    file.extension() == ".safetensors" ? save_safetensors(model, file) : save_entity(model, file);
  }
  const std::int64_t after_save = peak_mib();
  const std::int64_t loaded = load_model(file).outputs();
  std::cout << loaded << ' ' << after_save - expected << ' ' << peak_mib() - expected << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.at(0) == "forever") save_forever(words.at(1));
  if (words.at(0) == "large") measure(words.at(1), std::stoi(words.at(2)));
  if (words.at(0) == "train") {
    train(words.at(1), std::stoi(words.at(2)),
          words.at(3) == "cpu" ? Device::cpu() : Device::cuda());
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
