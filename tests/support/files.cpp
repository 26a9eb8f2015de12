#include "files.hpp"

#include <fstream>
#include <iterator>
#include <random>
#include <sstream>
#include <stdexcept>

namespace tenure::testing {
namespace {

std::string dict_of(std::string_view descr, std::string_view shape) {
  std::ostringstream dict;
  dict << "{'descr': '" << descr << "', 'fortran_order': False, 'shape': (" << shape << ",), }";
  return dict.str();
}

}  // namespace

fs::path fixture(const fs::path& name) { return program_folder() / "fixtures" / name; }

std::string read_file(const fs::path& path) {
  const std::ifstream in(path, std::ios::binary);
  if (!in) throw std::runtime_error(path.string() + ": cannot open");
  std::ostringstream bytes;
  bytes << in.rdbuf();
  return bytes.str();
}

void write_file(const fs::path& path, std::string_view bytes) {
  std::ofstream out(path, std::ios::binary);
  if (!(out << bytes).flush()) throw std::runtime_error(path.string() + ": cannot write");
}

Scratch::Scratch() {
  while (path_.empty() || !fs::create_directory(path_)) {
    path_ = fs::temp_directory_path() / ("tenure-test-" + std::to_string(std::random_device()()));
  }
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path Scratch::write(const fs::path& name, std::string_view bytes) const {
  write_file(path_ / name, bytes);
  return path_ / name;
}

std::size_t Scratch::file_count() const {
  return std::distance(fs::directory_iterator(path_), fs::directory_iterator());
}

std::string npy_file(std::string_view dict, std::string_view numbers) {
  const auto length = bytes_of<std::uint16_t>({static_cast<std::uint16_t>(dict.size())});
  return std::string("\x93NUMPY\1\0", 8).append(length).append(dict).append(numbers);
}

std::string npy_file(std::string_view shape, const std::vector<float>& values) {
  return npy_file(dict_of("<f4", shape), bytes_of(values));
}

std::string npy_file(std::string_view shape, const std::vector<std::int64_t>& values) {
  return npy_file(dict_of("<i8", shape), bytes_of(values));
}

std::string idx_file(char type_code, const std::vector<std::uint32_t>& extents,
                     std::string_view numbers) {
  std::string file{0, 0, type_code, static_cast<char>(extents.size())};
  for (const std::uint32_t extent : extents) {
    for (const int shift : {24, 16, 8, 0}) file.push_back(static_cast<char>(extent >> shift));
  }
  return file.append(numbers);
}

}  // namespace tenure::testing
