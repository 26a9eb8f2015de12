// Examples from IDX and .npy files, plain or gzipped. The format is detected from the content.
// These throw `FileError` for a file that is damaged or empty, or holds a NaN or an infinity.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <variant>
#include <vector>

#include <tenure/api.hpp>
#include <tenure/io/file.hpp>

namespace tenure {

/// Row-major floats on the host.
struct HostMatrix {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::vector<float> values;
};

/// A class for each row.
using Labels = std::vector<std::int64_t>;
using Targets = std::variant<Labels, HostMatrix>;

/// Reads one row for each entry of the array's first axis. IDX image bytes are divided by 255.
[[nodiscard]] TENURE_API HostMatrix read_inputs(const std::filesystem::path& path);

/// Class labels if the array has one integer for each row; float rows otherwise.
[[nodiscard]] TENURE_API Targets read_targets(const std::filesystem::path& path);

/// The two files of a training or test set, for `read_inputs` and `read_targets`.
struct DataFiles {
  std::filesystem::path inputs;
  std::filesystem::path targets;
};

/// The files of a folder in MNIST's layout. It has one of the two sets, or both.
struct MnistFolder {
  std::optional<DataFiles> train;
  std::optional<DataFiles> test;
};

/// Looks for train-images-idx3-ubyte, t10k-labels-idx1-ubyte.gz and their like, and reads none of
/// them. Throws `FileError` if the folder cannot be opened, has neither set, or has half of one.
[[nodiscard]] TENURE_API MnistFolder find_mnist(const std::filesystem::path& folder);

}  // namespace tenure
