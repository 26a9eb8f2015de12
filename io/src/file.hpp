// Files that are read at any offset, or written atomically.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include <tenure/internal/fail.hpp>
#include <tenure/internal/paths.hpp>
#include <tenure/io/file.hpp>

#include "system/system_file.hpp"

namespace tenure::detail {

template <class... Parts>
[[noreturn]] void fail_file(const std::filesystem::path& path, const Parts&... cause) {
  fail<FileError>(path.empty() ? "\"\"" : text_of(path), cause...);
}

/// Calls `read`, and rethrows its `InvalidArgument` as `FileError`: the file is at fault.
template <class Read>
auto blaming_file(const std::filesystem::path& path, const Read& read) {
  try {
    return read();
  } catch (const InvalidArgument& error) {
    fail_file(path, error.what());
  }
}

/// Throws with the system's text for `errno`.
[[noreturn]] void fail_system(const std::filesystem::path& path, const char* action);

/// A regular file, read at any offset.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }
  [[nodiscard]] std::uint64_t size() const noexcept { return size_; }
  /// Fills all of `bytes`, or throws.
  void read(std::uint64_t offset, std::span<std::byte> bytes) const;
  /// The first `count` bytes, or the whole file if it is shorter.
  [[nodiscard]] std::string first_bytes(std::uint64_t count) const;

 private:
  std::filesystem::path path_;
  SystemFile file_;
  std::uint64_t size_ = 0;
};

/// Writes a temporary file beside the destination, which `commit` renames over it. Without a
/// commit, the temporary file is removed. A symbolic link is followed, and an existing file's
/// permissions are kept.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path destination_;
  std::filesystem::path temporary_;
  std::optional<SystemFile> file_;
};

}  // namespace tenure::detail
