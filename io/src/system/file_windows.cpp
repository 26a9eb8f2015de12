#include <algorithm>
#include <chrono>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include <windows.h>

#include "system_file.hpp"

namespace tenure::detail {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void throw_windows_error(DWORD code = ::GetLastError()) {
  throw std::system_error(static_cast<int>(code), std::system_category());
}

// NOLINTNEXTLINE(performance-no-int-to-ptr)
HANDLE native(std::intptr_t handle) { return reinterpret_cast<HANDLE>(handle); }

/// Leaves others free to use the file. The flag lets a folder be opened, to be refused by name.
HANDLE open_existing(const fs::path& path, DWORD access) {
  return ::CreateFileW(path.c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                       nullptr, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr);
}

DWORD piece_of(std::size_t bytes) {
  return static_cast<DWORD>(std::min<std::size_t>(bytes, 1 << 30));
}

/// A security descriptor with the file's access list. It is empty if there is no file or no list.
std::vector<std::byte> access_list_of(const fs::path& path) {
  DWORD size = 0;
  ::GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &size);
  std::vector<std::byte> list(size);
  if (::GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, list.data(), size, &size) == 0) {
    list.clear();
  }
  return list;
}

}  // namespace

SystemFile::SystemFile(std::intptr_t handle) : handle_(handle) {
  if (handle == kClosed) throw_windows_error();
}

SystemFile::~SystemFile() {
  if (handle_ != kClosed) ::CloseHandle(native(handle_));
}

SystemFile SystemFile::open(const fs::path& path) {
  return SystemFile(reinterpret_cast<std::intptr_t>(open_existing(path, GENERIC_READ)));
}

std::optional<SystemFile> SystemFile::create(const fs::path& path, const fs::path& like) {
  const DWORD attributes = ::GetFileAttributesW(like.c_str());
  if (attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_READONLY) != 0) {
    throw_windows_error(ERROR_ACCESS_DENIED);
  }
  std::vector<std::byte> list = access_list_of(like);
  SECURITY_ATTRIBUTES security{sizeof(security), list.empty() ? nullptr : list.data(), FALSE};
  HANDLE handle = ::CreateFileW(path.c_str(), GENERIC_WRITE, 0, &security, CREATE_NEW,
                                FILE_ATTRIBUTE_NORMAL, nullptr);
  if (handle == INVALID_HANDLE_VALUE && ::GetLastError() == ERROR_FILE_EXISTS) return std::nullopt;
  return SystemFile(reinterpret_cast<std::intptr_t>(handle));
}

SystemFile::Status SystemFile::status() const {
  if (::GetFileType(native(handle_)) != FILE_TYPE_DISK) return {fs::file_type::unknown, 0};
  BY_HANDLE_FILE_INFORMATION found{};
  if (::GetFileInformationByHandle(native(handle_), &found) == 0) throw_windows_error();
  const bool is_folder = (found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
  return {is_folder ? fs::file_type::directory : fs::file_type::regular,
          (std::uint64_t{found.nFileSizeHigh} << 32) | found.nFileSizeLow};
}

std::size_t SystemFile::read_some(std::uint64_t offset, std::span<std::byte> bytes) const {
  OVERLAPPED at{};
  at.Offset = static_cast<DWORD>(offset);
  at.OffsetHigh = static_cast<DWORD>(offset >> 32);
  DWORD count = 0;
  if (::ReadFile(native(handle_), bytes.data(), piece_of(bytes.size()), &count, &at) == 0 &&
      ::GetLastError() != ERROR_HANDLE_EOF) {
    throw_windows_error();
  }
  return count;
}

std::size_t SystemFile::write_some(std::span<const std::byte> bytes) const {
  DWORD count = 0;
  if (::WriteFile(native(handle_), bytes.data(), piece_of(bytes.size()), &count, nullptr) == 0) {
    throw_windows_error();
  }
  return count;
}

void SystemFile::sync() const {
  if (::FlushFileBuffers(native(handle_)) == 0) throw_windows_error();
}

// A link to a file that is not there is not followed.
fs::path follow_links(const fs::path& path) {
  HANDLE handle = open_existing(path, 0);
  if (handle == INVALID_HANDLE_VALUE) return path;
  constexpr DWORD kLongestPath = 1 << 15;
  std::wstring end(kLongestPath, L' ');
  const DWORD length = ::GetFinalPathNameByHandleW(handle, end.data(), kLongestPath, 0);
  const bool is_link = (::GetFileAttributesW(path.c_str()) & FILE_ATTRIBUTE_REPARSE_POINT) != 0;
  ::CloseHandle(handle);
  return is_link && length > 0 ? fs::path(end.substr(0, length)) : path;
}

// Windows replaces no file that is open, and virus scanners and indexers briefly open new ones.
void replace_file(const fs::path& from, const fs::path& to) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 2s;
  while (::MoveFileExW(from.c_str(), to.c_str(),
                       MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH) == 0) {
    const DWORD code = ::GetLastError();
    if (code != ERROR_ACCESS_DENIED && code != ERROR_SHARING_VIOLATION) throw_windows_error(code);
    if (std::chrono::steady_clock::now() > deadline) throw_windows_error(ERROR_SHARING_VIOLATION);
    std::this_thread::sleep_for(10ms);
  }
}

void sync_folder(const fs::path& /*folder*/) {}  // MOVEFILE_WRITE_THROUGH has done it.

}  // namespace tenure::detail
