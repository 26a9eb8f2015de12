#pragma once

#include <filesystem>
#include <string_view>

#include <tenure/api.hpp>
#include <tenure/memory/error.hpp>

namespace tenure {

/// A file is missing, damaged or unsupported, or cannot be written. Messages read "path: cause".
class TENURE_API FileError : public Error {
 public:
  using Error::Error;
};

/// Throws `FileError` if a save to `path` could not begin, and changes nothing. Call it before the
/// long work whose result is to go there.
TENURE_API void require_writable(const std::filesystem::path& path);

/// Saves any bytes atomically: whatever happens, `path` holds either its old content or all of
/// `bytes`. Throws `FileError`.
TENURE_API void save_bytes(std::string_view bytes, const std::filesystem::path& path);

}  // namespace tenure
