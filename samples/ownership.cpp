// Who owns the weights, and when: upload, train, sync, save, reload and upload again.
//
// usage: ownership [--out FILE]
#include <array>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include <tenure/io.hpp>

namespace {

namespace fs = std::filesystem;
using namespace tenure;

void show(const std::string& claim, bool holds) {
  std::cout << claim << ": " << (holds ? "yes" : "NO") << '\n';
  if (!holds) throw std::runtime_error("expected: " + claim);
}

void train(Session& session) {
  const auto upload = [&](const std::array<float, 2>& row) {
    return Tensor<float>::from_values(session.pool(), {1, 2}, row, session.stream());
  };
  const Tensor<float> input = upload({0.5F, 0.25F});
  const Tensor<float> target = upload({0, 0});
  for (int step = 1; step <= 5; ++step) {
    session.step(input, target);
    std::cout << "step " << step << ": loss " << session.progress().last_loss << '\n';
  }
}

void run(const fs::path& file) {
  const Device device = Device::best();
  std::cout << std::setprecision(9) << "device: " << device << " (" << device.name() << ")\n";

  // A model is a plain value on the host.
  Model model;
  model.root.children.emplace_back(Dense{.weights = Parameter({2, 2}, {0.3F, -0.2F, 0.1F, 0.4F})});
  const Weights initial = model.weights();

  // A session owns a copy on the device, and trains that.
  Session session(model, device, {.objective = Mse{}, .optimizer = Sgd{.learning_rate = 0.1}});
  train(session);
  const Weights trained = session.weights();
  show("the session's weights changed", trained != initial);
  show("the host model is unchanged", model.weights() == initial);

  session.sync_to(model);
  show("after the sync, the host model has the trained weights", model.weights() == trained);

  save_entity(model, file);
  std::cout << "saved: " << file.string() << '\n';
  const Model reloaded = load_entity(file);
  const Session remounted(reloaded, device);
  show("the remounted snapshot is exactly equal", remounted.weights() == trained);
  show("the train mode, " + reloaded.train_mode.name() + ", is exactly equal",
       reloaded.train_mode == model.train_mode);
}

class TemporaryFolder {
 public:
  TemporaryFolder() {
    while (path_.empty() || !fs::create_directory(path_)) {
      path_ = fs::temp_directory_path() / ("tenure-" + std::to_string(std::random_device()()));
    }
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.empty()) {
    run(TemporaryFolder().path() / "ownership.entity");
  } else if (arguments.size() == 2 && arguments[0] == "--out") {
    run(arguments[1]);
  } else {
    std::cerr << "usage: ownership [--out FILE]\n";
    return 2;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "ownership: " << error.what() << '\n';
  return 1;
}
