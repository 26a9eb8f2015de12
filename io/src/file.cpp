#include "file.hpp"

#include <algorithm>
#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include <tenure/internal/save_check.hpp>

namespace tenure {
namespace detail {
namespace {

namespace fs = std::filesystem;

/// The same words on every system, where the cause has them.
[[noreturn]] void fail_with(const fs::path& path, const char* action, const std::error_code& code) {
  fail_file(path, "cannot ", action, ": ", code.default_error_condition().message());
}

/// Calls the system, and rethrows its error as `FileError`.
template <class Call>
auto attempt(const fs::path& path, const char* action, const Call& call) {
  try {
    return call();
  } catch (const std::system_error& error) {
    fail_with(path, action, error.code());
  }
}

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

void require_regular(const fs::path& path, fs::file_type type) {
  if (type == fs::file_type::directory) fail_file(path, "this is a folder, not a file");
  if (type != fs::file_type::regular) fail_file(path, "this is not a regular file");
}

thread_local const SaveCheck* newest_save_check = nullptr;

}  // namespace

SaveCheck::SaveCheck(std::function<void()> check)
    : check_(std::move(check)), outer_(std::exchange(newest_save_check, this)) {}

SaveCheck::~SaveCheck() { newest_save_check = outer_; }

void SaveCheck::run() {
  if (newest_save_check != nullptr) newest_save_check->check_();
}

void fail_system(const fs::path& path, const char* action) {
  fail_with(path, action, {errno, std::generic_category()});
}

InputFile::InputFile(fs::path path)
    : path_(std::move(path)),
      file_(attempt(path_, "open", [&] { return SystemFile::open(path_); })) {
  const auto [type, size] = attempt(path_, "open", [&] { return file_.status(); });
  require_regular(path_, type);
  size_ = size;
}

void InputFile::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const std::size_t count =
        attempt(path_, "read", [&] { return file_.read_some(offset, bytes); });
    if (count == 0) fail_file(path_, "the file is truncated at ", offset, " bytes");
    bytes = bytes.subspan(count);
    offset += count;
  }
}

std::string InputFile::first_bytes(std::uint64_t count) const {
  std::string bytes(std::min(count, size_), ' ');
  read(0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

AtomicFile::AtomicFile(fs::path path)
    : path_(std::move(path)),
      destination_(attempt(path_, "write", [&] { return follow_links(path_); })) {
  std::error_code left_to_create;
  const fs::file_status existing = fs::status(destination_, left_to_create);
  if (fs::exists(existing)) require_regular(path_, existing.type());
  if (!destination_.has_filename()) fail_file(path_, "this is not the name of a file");

  std::random_device entropy;
  while (!file_) {
    temporary_ = folder_of(destination_) / text(".tenure-", entropy(), ".tmp");
    // It refuses a read-only destination, which a rename would replace against its owner's wish.
    file_ = attempt(path_, "write", [&] { return SystemFile::create(temporary_, destination_); });
  }
}

AtomicFile::~AtomicFile() {
  file_.reset();
  std::error_code ignored;
  if (!temporary_.empty()) fs::remove(temporary_, ignored);
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    SaveCheck::run();
    bytes = bytes.subspan(attempt(path_, "write", [&] { return file_.value().write_some(bytes); }));
  }
}

void AtomicFile::commit() {
  attempt(path_, "write", [&] { file_.value().sync(); });
  file_.reset();
  SaveCheck::run();
  attempt(path_, "replace", [&] { replace_file(temporary_, destination_); });
  temporary_.clear();
  attempt(path_, "sync the folder of the saved file",
          [&] { sync_folder(folder_of(destination_)); });
}

}  // namespace detail

void require_writable(const std::filesystem::path& path) { const detail::AtomicFile trial(path); }

void save_bytes(std::string_view bytes, const std::filesystem::path& path) {
  detail::AtomicFile file(path);
  file.write(std::as_bytes(std::span(bytes)));
  file.commit();
}

}  // namespace tenure
