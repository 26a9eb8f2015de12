// What the module asks of the operating system. file_posix.cpp or file_windows.cpp defines it.
// Every failure is a `std::system_error`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <utility>

namespace tenure::detail {

/// An open file, which child processes do not inherit.
class SystemFile {
 public:
  struct Status {
    std::filesystem::file_type type;
    std::uint64_t size;
  };

  /// For reading. It does not wait for the writer of a pipe.
  [[nodiscard]] static SystemFile open(const std::filesystem::path& path);
  /// For writing; nullopt if the name is taken. If the file `like` exists, the new one gets its
  /// permissions, and this throws unless those allow writing.
  [[nodiscard]] static std::optional<SystemFile> create(const std::filesystem::path& path,
                                                        const std::filesystem::path& like);

  SystemFile(SystemFile&& other) noexcept : handle_(std::exchange(other.handle_, kClosed)) {}
  SystemFile& operator=(SystemFile&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~SystemFile();

  [[nodiscard]] Status status() const;
  /// Both return the bytes that they moved. A read gives 0 at the file's end.
  [[nodiscard]] std::size_t read_some(std::uint64_t offset, std::span<std::byte> bytes) const;
  [[nodiscard]] std::size_t write_some(std::span<const std::byte> bytes) const;
  /// Returns once the disk has what was written.
  void sync() const;

 private:
  static constexpr std::intptr_t kClosed = -1;

  /// Throws the system's last error if the handle is `kClosed`.
  explicit SystemFile(std::intptr_t handle);

  std::intptr_t handle_;
};

/// Where a chain of symbolic links ends.
[[nodiscard]] std::filesystem::path follow_links(const std::filesystem::path& path);

/// Gives a closed file the place of another in its folder, in one step.
void replace_file(const std::filesystem::path& from, const std::filesystem::path& to);
/// Makes such a step last through a power cut, where that is possible.
void sync_folder(const std::filesystem::path& folder);

}  // namespace tenure::detail
