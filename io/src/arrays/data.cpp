#include <string>

#include <tenure/io/data.hpp>

#include "array_file.hpp"

namespace tenure {
namespace {

using namespace detail;
namespace fs = std::filesystem;

HostMatrix read_matrix(ArrayFile& file) {
  return {file.rows(), file.columns(), file.read<float>()};
}

std::optional<fs::path> find_file(const fs::path& folder, const std::string& stem,
                                  const char* kind) {
  // Some unpackers turn the dash before "idx" into a dot.
  for (const char* joint : {"-", "."}) {
    for (const char* ending : {"", ".gz"}) {
      fs::path path = folder / (stem + joint + kind + ending);
      std::error_code absent;
      if (fs::exists(path, absent) && !fs::is_directory(path, absent)) return path;
    }
  }
  return std::nullopt;
}

std::optional<DataFiles> find_set(const fs::path& folder, const std::string& set) {
  const auto images = find_file(folder, set + "-images", "idx3-ubyte");
  const auto labels = find_file(folder, set + "-labels", "idx1-ubyte");
  if (images && labels) return DataFiles{*images, *labels};
  if (!images && !labels) return std::nullopt;
  fail_file(folder, set, images ? "-labels-idx1-ubyte" : "-images-idx3-ubyte", "[.gz] is missing");
}

}  // namespace

HostMatrix read_inputs(const fs::path& path) {
  ArrayFile file(path);
  HostMatrix inputs = read_matrix(file);
  if (file.header().is_image) {
    for (float& value : inputs.values) value /= 255;
  }
  return inputs;
}

Targets read_targets(const fs::path& path) {
  ArrayFile file(path);
  if (file.header().kind != NumberKind::real && file.columns() == 1) {
    return file.read<std::int64_t>();
  }
  return read_matrix(file);
}

MnistFolder find_mnist(const fs::path& folder) {
  std::error_code error;
  if (const fs::directory_iterator entries(folder, error); error) {
    fail_file(folder, "cannot open: ", error.message());
  }
  MnistFolder found{find_set(folder, "train"), find_set(folder, "t10k")};
  if (!found.train && !found.test) {
    fail_file(folder,
              "the folder is not in MNIST's layout: train-images-idx3-ubyte[.gz] is missing");
  }
  return found;
}

}  // namespace tenure
