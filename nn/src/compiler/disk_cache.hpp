// Compiled kernels on disk. It is only ever a short cut: whatever goes wrong, the kernel is
// compiled.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

#include "nvrtc.hpp"

namespace tenure::detail {

/// An entry holds its whole key and a checksum, and appears by a rename, so any number of processes
/// may share the folder.
class DiskCache {
 public:
  /// With an empty path, it keeps nothing. Past `most_bytes`, the oldest entries go.
  explicit DiskCache(std::filesystem::path folder, std::uintmax_t most_bytes = 256 << 20)
      : folder_(std::move(folder)), most_bytes_(most_bytes) {}

  /// The folder is TENURE_CACHE, or else "tenure" in the user's folder for caches.
  [[nodiscard]] static DiskCache of_user();

  [[nodiscard]] std::optional<KernelCode> find(std::string_view key) const;
  void store(std::string_view key, const KernelCode& code) const;

 private:
  [[nodiscard]] std::filesystem::path path_for(std::string_view key) const;
  void trim() const;

  std::filesystem::path folder_;
  std::uintmax_t most_bytes_;
};

}  // namespace tenure::detail
