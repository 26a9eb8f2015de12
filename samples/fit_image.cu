// Learns an image as a function of the pixels' coordinates, and writes what it has learnt.
//
// usage: fit_image OUT.png [IN.png]    without IN, it draws a picture of its own
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <numbers>
#include <stdexcept>
#include <string>
#include <vector>

#include <png.h>

#include <tenure/memory/launch.cuh>
#include <tenure/nn.hpp>

namespace {

using namespace tenure;

constexpr int kChannels = 3;
constexpr int kWaves = 32;
constexpr int kSteps = 3000;

struct Image {
  std::int64_t width;
  std::int64_t height;
  std::vector<std::uint8_t> bytes;

  [[nodiscard]] std::int64_t pixels() const { return width * height; }
};

std::uint8_t byte_of(double level) {
  return static_cast<std::uint8_t>(std::lround(255 * std::clamp(level, 0.0, 1.0)));
}

/// The ripples from three drops, one for each colour.
Image draw_ripples() {
  Image image{512, 512, {}};
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      for (const auto& [across, down] :
           {std::pair(150, 170), std::pair(370, 200), std::pair(240, 380)}) {
        const double distance = std::hypot(x - across, y - down);
        image.bytes.push_back(
            byte_of(0.5 + (0.6 * std::cos(distance / 7) * std::exp(-distance / 200))));
      }
    }
  }
  return image;
}

void check(int succeeded, const png_image& png, const std::string& path) {
  if (succeeded == 0) throw std::runtime_error(path + ": " + png.message);
}

Image read_png(const std::string& path) {
  png_image png{.version = PNG_IMAGE_VERSION};
  check(png_image_begin_read_from_file(&png, path.c_str()), png, path);
  png.format = PNG_FORMAT_RGB;
  Image image{png.width, png.height, {}};
  image.bytes.resize(image.pixels() * kChannels);
  check(png_image_finish_read(&png, nullptr, image.bytes.data(), 0, nullptr), png, path);
  return image;
}

void write_png(const Image& image, const std::string& path) {
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<png_uint_32>(image.width),
                .height = static_cast<png_uint_32>(image.height),
                .format = PNG_FORMAT_RGB};
  check(png_image_write_to_file(&png, path.c_str(), 0, image.bytes.data(), 0, nullptr), png, path);
}

// Fourier features: a block for each pixel, and a thread for each wave. Successive waves rotate by
// the golden angle, and their wavelengths shrink from twice the image's side toward 1/64 of it.
__global__ void encode(std::int64_t width, float side, float* features) {
  constexpr float kGoldenAngle = 2.399963F;
  const auto wave = static_cast<float>(threadIdx.x);
  const std::int64_t row = blockIdx.x / width;
  const float along = (static_cast<float>(blockIdx.x % width) * std::cos(wave * kGoldenAngle)) +
                      (static_cast<float>(row) * std::sin(wave * kGoldenAngle));
  const float phase = std::numbers::pi_v<float> * std::exp2(7 * wave / kWaves) * along / side;
  float* own = features + (2 * ((std::int64_t{blockIdx.x} * kWaves) + threadIdx.x));
  own[0] = std::sin(phase);
  own[1] = std::cos(phase);
}

void run(const Image& image, const std::string& out) {
  Session session(
      make_mlp({std::int64_t{2} * kWaves, 64, 64, 64, kChannels}), Device::cuda(),
      {.objective = Mse{}, .optimizer = Adam{.beta2 = 0.99}, .precision = Precision::bf16});
  const Stream& stream = session.stream();
  Tensor<float> features(session.pool(), {image.pixels(), std::int64_t{2} * kWaves}, stream);
  launch(stream, image.pixels(), kWaves, encode, image.width,
         static_cast<float>(std::max(image.width, image.height)), features);
  std::vector<float> levels(image.bytes.begin(), image.bytes.end());
  for (float& level : levels) level /= 255;
  const Dataset data(features, Tensor<float>::from_values(
                                   session.pool(), {image.pixels(), kChannels}, levels, stream));

  const auto start = std::chrono::steady_clock::now();
  constexpr std::int64_t kBatch = 1 << 16;
  for (int step = 0; step < kSteps; ++step) {
    const auto [epoch, batch] = session.position();
    session.set_learning_rate(0.01 * (kSteps - step) / kSteps);
    session.step(data.batch(batch, {.batch_size = kBatch, .epoch = epoch}));
  }
  levels = session.forward(features).read_to_vec();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  Image learnt{image.width, image.height, {}};
  double squares = 0;
  for (std::size_t at = 0; at < levels.size(); ++at) {
    squares += std::pow(learnt.bytes.emplace_back(byte_of(levels[at])) - image.bytes[at], 2);
  }
  write_png(learnt, out);
  std::cout << image.width << " by " << image.height << " pixels, " << kSteps << " steps on the "
            << name_of(session.step_path(kBatch)) << " path in " << elapsed.count() << " s: PSNR "
            << 10 * std::log10(255 * 255 * static_cast<double>(levels.size()) / squares) << " dB\n";
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2 && argc != 3) throw std::invalid_argument("give it OUT.png [IN.png]");
  run(argc == 3 ? read_png(argv[2]) : draw_ripples(), argv[1]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "fit_image: " << error.what() << '\n';
  return 1;
}
