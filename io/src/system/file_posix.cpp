#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "system_file.hpp"

namespace tenure::detail {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void throw_errno(int code = errno) {
  throw std::system_error(code, std::generic_category());
}

/// Repeats a call that a signal interrupts.
template <class Call>
std::size_t bytes_moved_by(const Call& call) {
  for (;;) {
    if (const ssize_t count = call(); count >= 0) return static_cast<std::size_t>(count);
    if (errno != EINTR) throw_errno();
  }
}

int descriptor(std::intptr_t handle) { return static_cast<int>(handle); }

}  // namespace

SystemFile::SystemFile(std::intptr_t handle) : handle_(handle) {
  if (handle == kClosed) throw_errno();
}

SystemFile::~SystemFile() {
  if (handle_ != kClosed) ::close(descriptor(handle_));
}

SystemFile SystemFile::open(const fs::path& path) {
  return SystemFile(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

std::optional<SystemFile> SystemFile::create(const fs::path& path, const fs::path& like) {
  struct stat existing{};
  const bool exists = ::stat(like.c_str(), &existing) == 0;
  if (exists ? ::access(like.c_str(), W_OK) != 0 : errno != ENOENT) throw_errno();

  const mode_t mode = exists ? existing.st_mode & 0777 : 0666;
  const int number = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (number < 0 && errno == EEXIST) return std::nullopt;
  SystemFile file(number);
  // The umask may have narrowed the mode. Some file systems have no modes, so this may fail.
  if (exists) static_cast<void>(::fchmod(number, mode));
  return file;
}

SystemFile::Status SystemFile::status() const {
  struct stat found{};
  if (::fstat(descriptor(handle_), &found) != 0) throw_errno();
  using Type = fs::file_type;
  const Type other = S_ISDIR(found.st_mode) ? Type::directory : Type::unknown;
  return {S_ISREG(found.st_mode) ? Type::regular : other,
          static_cast<std::uint64_t>(found.st_size)};
}

std::size_t SystemFile::read_some(std::uint64_t offset, std::span<std::byte> bytes) const {
  return bytes_moved_by([&] {
    return ::pread(descriptor(handle_), bytes.data(), bytes.size(), static_cast<off_t>(offset));
  });
}

std::size_t SystemFile::write_some(std::span<const std::byte> bytes) const {
  // A write that begins at the limit of `ulimit -f` would kill the process with SIGXFSZ.
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY &&
                      status().size >= limit.rlim_cur) {
    throw_errno(EFBIG);
  }
  return bytes_moved_by([&] { return ::write(descriptor(handle_), bytes.data(), bytes.size()); });
}

void SystemFile::sync() const {
  if (::fsync(descriptor(handle_)) != 0) throw_errno();
}

// The last link may name a file that is not there yet.
fs::path follow_links(const fs::path& path) {
  constexpr int kMaxLinks = 40;
  fs::path end = path;
  for (int links = 0; links < kMaxLinks; ++links) {
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(end, not_a_link);
    if (not_a_link) return end;
    end = end.parent_path() / target;
  }
  throw_errno(ELOOP);
}

void replace_file(const fs::path& from, const fs::path& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) throw_errno();
}

void sync_folder(const fs::path& folder) {
  const int number = ::open(folder.c_str(), O_RDONLY | O_CLOEXEC);
  if (number < 0) return;
  const int code = ::fsync(number) == 0 ? 0 : errno;
  ::close(number);
  if (code != 0 && code != EINVAL) throw_errno(code);
}

}  // namespace tenure::detail
