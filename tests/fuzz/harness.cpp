#include "harness.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <stdexcept>

#include <tenure/io.hpp>

namespace tenure::fuzz {
namespace {

namespace fs = std::filesystem;

struct Folder {
  Folder() {
    std::string name = fs::temp_directory_path() / "tenure-fuzz-XXXXXX";
    require(::mkdtemp(name.data()) != nullptr, "a scratch folder can be made");
    path = name;
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  fs::path path;
};

fs::path scratch(const char* name) {
  static const Folder folder;
  return folder.path / name;
}

}  // namespace

const fs::path& file_with(const std::string& bytes) {
  static const fs::path path = scratch("input");
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

void require(bool holds, const char* claim) {
  if (!holds) throw std::logic_error(std::string("it is false that ") + claim);
}

std::size_t mend_header_length(std::string& bytes, std::size_t length_at) {
  const std::size_t start = length_at + sizeof(std::uint64_t);
  int depth = 0;
  bool is_quoted = false;
  for (std::size_t at = start; at < bytes.size(); ++at) {
    const char letter = bytes[at];
    if (letter == '\\') ++at;
    if (letter == '"') is_quoted = !is_quoted;
    if (!is_quoted && letter == '{') ++depth;
    if (is_quoted || letter != '}' || --depth > 0) continue;
    const std::size_t end = std::min(bytes.find_first_not_of(' ', at + 1), bytes.size());
    const std::uint64_t length = end - start;
    std::memcpy(&bytes[length_at], &length, sizeof(length));
    return end;
  }
  return 0;
}

void check_model(const Model& model) {
  const fs::path file = scratch("output");
  try {
    save_entity(model, file);
    require(load_entity(file) == model, "the model survives as ENTITY");
    save_safetensors(model, file);
    require(load_safetensors(file) == model, "the model survives as safetensors");
  } catch (const FileError& error) {
    throw std::logic_error(error.what());
  }
  try {
    require(folded(model).outputs() == model.outputs(), "folding keeps the width");
  } catch (const InvalidArgument& error) {
    const auto says = [&](const char* cause) {
      return std::strstr(error.what(), cause) != nullptr;
    };
    require(says("cannot be left out") || says("which Welvet lacks") || says("skip connections"),
            error.what());
  }
}

void check_matrix(const HostMatrix& matrix) {
  require(matrix.rows > 0 && std::ssize(matrix.values) == matrix.rows * matrix.columns,
          "the values fill the matrix");
  require(std::ranges::all_of(matrix.values, [](float x) { return std::isfinite(x); }),
          "the values are finite");
}

void check_data(const std::string& bytes) {
  const fs::path& file = file_with(bytes);
  const HostMatrix inputs = read_inputs(file);
  check_matrix(inputs);
  const Targets targets = read_targets(file);
  if (const auto* labels = std::get_if<Labels>(&targets)) {
    require(std::ssize(*labels) == inputs.rows, "each row has a label");
  } else {
    check_matrix(std::get<HostMatrix>(targets));
  }
}

}  // namespace tenure::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    tenure::fuzz::test({data, data + size});
  } catch (const tenure::FileError&) {
    return 0;
  }
  return 0;
}
