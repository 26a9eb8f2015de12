#pragma once

#include <cerrno>
#include <filesystem>
#include <memory>

#include <zlib.h>

namespace tenure::detail {

using GzipFile = std::unique_ptr<gzFile_s, int (*)(gzFile_s*)>;

/// Opens a file for reading, packed or not. The result is null, and `errno` set, on failure.
inline GzipFile open_gzip(const std::filesystem::path& path) {
#ifdef _WIN32
  if (std::error_code unknown; std::filesystem::is_directory(path, unknown)) {
    errno = EISDIR;  // Windows would say that permission is denied.
    return {nullptr, gzclose};
  }
  return {gzopen_w(path.c_str(), "rb"), gzclose};
#else
  return {gzopen(path.c_str(), "rbe"), gzclose};
#endif
}

}  // namespace tenure::detail
