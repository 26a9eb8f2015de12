// Reads and writes PNG files.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <png.h>

namespace fields {

/// Its pixels have 8 bits for each channel: grey or RGB, and perhaps alpha.
struct Image {
  static constexpr std::int64_t kMaxPixels = 1 << 28;

  std::int64_t width;
  std::int64_t height;
  png_uint_32 format = PNG_FORMAT_RGB;
  std::vector<std::uint8_t> bytes;

  [[nodiscard]] std::int64_t pixels() const { return width * height; }
  [[nodiscard]] std::int64_t channels() const { return PNG_IMAGE_PIXEL_CHANNELS(format); }
  /// Adds the next channel, from 0 to 1.
  void append(double level) {
    bytes.push_back(
        static_cast<std::uint8_t>(std::lround(255 * std::fmin(std::fmax(level, 0), 1))));
  }
};

inline void check_png(int succeeded, const png_image& png, const std::string& path) {
  if (succeeded == 0) throw std::runtime_error(path + ": " + png.message);
}

inline Image read_png(const std::string& path) {
  png_image png{.version = PNG_IMAGE_VERSION};
  const std::unique_ptr<png_image, decltype(&png_image_free)> owner(&png, png_image_free);
  check_png(png_image_begin_read_from_file(&png, path.c_str()), png, path);
  png.format &= PNG_FORMAT_RGBA;
  png.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  Image image{png.width, png.height, png.format};
  if (image.pixels() > Image::kMaxPixels)
    throw std::runtime_error(path + ": it has over 2^28 pixels");
  image.bytes.resize(image.pixels() * image.channels());
  check_png(png_image_finish_read(&png, nullptr, image.bytes.data(), 0, nullptr), png, path);
  return image;
}

inline void write_png(const Image& image, const std::string& path) {
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<png_uint_32>(image.width),
                .height = static_cast<png_uint_32>(image.height),
                .format = image.format};
  check_png(png_image_write_to_file(&png, path.c_str(), 0, image.bytes.data(), 0, nullptr), png,
            path);
}

}  // namespace fields
