// Learns an image as a function of the pixels' coordinates, and writes what it has learnt.
//
// usage: fit_image OUT.png [IN.png [STEPS]]    without IN, it draws a picture of its own
#include <algorithm>
#include <bit>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <iomanip>
#include <iostream>
#include <string_view>

#include <tenure/nn.hpp>

#include "image.hpp"

namespace {

using namespace tenure;
using fields::Image;

constexpr std::int64_t kBatch = 1 << 16;
constexpr int kReports = 10;

/// The ripples from three drops, one for each colour.
Image draw_ripples() {
  Image image{512, 512};
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      for (const auto& [across, down] :
           {std::pair(150, 170), std::pair(370, 200), std::pair(240, 380)}) {
        const double distance = std::hypot(x - across, y - down);
        image.append(0.5 + (0.6 * std::cos(distance / 7) * std::exp(-distance / 200)));
      }
    }
  }
  return image;
}

/// The finest level has a vertex for each pixel, and an entry for every two to four.
Model model_for(const Image& image) {
  constexpr int kLevels = 16;
  constexpr float kCoarsest = 16;
  const float finest = std::max(kCoarsest, static_cast<float>(std::max(image.width, image.height)));
  const auto pixel_bits =
      static_cast<int>(std::bit_width(static_cast<std::uint64_t>(image.pixels())));
  const HashGrid grid =
      HashGrid::random(2, {.levels = kLevels,
                           .log2_entries = std::clamp(pixel_bits - 2, 8, 24),
                           .per_level_scale = std::pow(finest / kCoarsest, 1.0F / (kLevels - 1))});
  return {Stack{{grid, make_mlp({grid.outputs(), 64, 64, image.channels()}).root}}};
}

Dataset pixels_of(const Image& image, const Session& session) {
  const auto side = static_cast<float>(std::max(image.width, image.height));
  std::vector<float> points;
  for (std::int64_t y = 0; y < image.height; ++y) {
    for (std::int64_t x = 0; x < image.width; ++x)
      points.insert(points.end(), {static_cast<float>(x) / side, static_cast<float>(y) / side});
  }
  std::vector<float> levels(image.bytes.begin(), image.bytes.end());
  for (float& level : levels) level /= 255;
  const auto upload = [&](const std::vector<float>& numbers) {
    return Tensor<float>::from_values(session.pool(),
                                      {image.pixels(), std::ssize(numbers) / image.pixels()},
                                      numbers, session.stream());
  };
  return {upload(points), upload(levels)};
}

void train(Session& session, const Dataset& data, std::int64_t steps) {
  const auto step = [&](std::int64_t number) {
    const auto [epoch, batch] = session.position();
    const double left = 1 - (static_cast<double>(number) / static_cast<double>(steps));
    session.set_learning_rate(0.02 * std::min(1.0, 2 * left));
    session.step(data.batch(batch, {.batch_size = kBatch, .epoch = epoch}));
  };
  // The first step compiles a kernel, so the clock starts after it.
  step(0);
  session.stream().synchronize();
  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t taken = 1; taken < steps;) {
    step(taken++);
    if (taken % std::max<std::int64_t>(1, steps / kReports) != 0 && taken < steps) continue;
    const double loss = session.progress().last_loss;
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::cout << "step " << taken << ", " << elapsed.count() << " s: " << -10 * std::log10(loss)
              << " dB on the batch\n"
              << std::flush;
  }
}

void run(const Image& image, const std::string& out, std::int64_t steps) {
  Session session(model_for(image), Device::best(),
                  {.objective = Mse{},
                   .optimizer = Adam{.beta2 = 0.99, .epsilon = 1e-15},
                   .precision = Precision::bf16});
  const Dataset data = pixels_of(image, session);
  std::cout << std::setprecision(4);
  train(session, data, steps);

  Image learnt{image.width, image.height, image.format};
  double squares = 0;
  for (const float level : session.forward(data.inputs()).read_to_vec()) {
    learnt.append(level);
    squares += std::pow(learnt.bytes.back() - image.bytes[learnt.bytes.size() - 1], 2);
  }
  write_png(learnt, out);
  std::cout << image.width << " by " << image.height << " pixels, " << steps << " steps on the "
            << name_of(session.step_path(kBatch)) << " path: PSNR "
            << 10 * std::log10(255 * 255 * static_cast<double>(image.bytes.size()) / squares)
            << " dB\n";
}

std::int64_t steps_in(std::string_view word) {
  std::int64_t steps = 0;
  if (std::from_chars(word.data(), word.data() + word.size(), steps).ptr !=
          word.data() + word.size() ||
      steps < 1)
    throw std::invalid_argument("STEPS must be a positive whole number");
  return steps;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 4) throw std::invalid_argument("give it OUT.png [IN.png [STEPS]]");
  const Image image = argc > 2 ? fields::read_png(argv[2]) : draw_ripples();
  // By default, it sees each pixel 64 times or more.
  run(image, argv[1],
      argc > 3 ? steps_in(argv[3]) : std::max<std::int64_t>(300, 64 * image.pixels() / kBatch));
  return 0;
} catch (const std::exception& error) {
  std::cerr << "fit_image: " << error.what() << '\n';
  return 1;
}
