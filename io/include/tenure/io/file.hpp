#pragma once

#include <filesystem>

#include <tenure/memory/error.hpp>

namespace tenure {

/// A file is missing, damaged or unsupported, or cannot be written. Messages read "path: cause".
class FileError : public Error {
 public:
  using Error::Error;
};

/// Throws `FileError` if a save to `path` could not begin, and changes nothing. Call it before the
/// long work whose result is to go there.
void require_writable(const std::filesystem::path& path);

}  // namespace tenure
