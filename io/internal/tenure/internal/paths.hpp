// Paths, which on Windows are UTF-16 and fit no narrow string but UTF-8.
#pragma once

#include <filesystem>
#include <string>

namespace tenure::detail {

/// For messages.
inline std::string text_of(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

}  // namespace tenure::detail
