// Fixtures, scratch folders, and files as strings of bytes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tenure::testing {

namespace fs = std::filesystem;

/// The folder of the running test program.
fs::path program_folder();
fs::path fixture(const fs::path& name);

std::string read_file(const fs::path& path);
void write_file(const fs::path& path, std::string_view bytes);

/// A new, empty folder that is removed with this object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] fs::path operator/(const fs::path& name) const { return path_ / name; }
  /// Writes a file in the folder, and returns its path.
  fs::path write(const fs::path& name, std::string_view bytes) const;
  [[nodiscard]] std::size_t file_count() const;

 private:
  fs::path path_;
};

/// With the first `old_part` replaced. Throws if there is none.
inline std::string replaced(std::string text, std::string_view old_part,
                            std::string_view new_part) {
  return text.replace(text.find(old_part), old_part.size(), new_part);
}

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

/// A .npy file of version 1, from the Python dict of its header and its raw numbers.
std::string npy_file(std::string_view dict, std::string_view numbers);
/// A .npy file of the given shape, such as "3, 2".
std::string npy_file(std::string_view shape, const std::vector<float>& values);
std::string npy_file(std::string_view shape, const std::vector<std::int64_t>& values);

std::string idx_file(char type_code, const std::vector<std::uint32_t>& extents,
                     std::string_view numbers);

}  // namespace tenure::testing
