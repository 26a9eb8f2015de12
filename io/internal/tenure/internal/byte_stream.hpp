#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

#include <tenure/internal/api.hpp>

namespace tenure::detail {

/// Reads a file sequentially, decompressing it if it is gzipped. The file may be a pipe. Every
/// fault is a `FileError`.
class TENURE_INTERNAL_API ByteStream {
 public:
  explicit ByteStream(std::filesystem::path path);
  ByteStream(const ByteStream&) = delete;
  ByteStream& operator=(const ByteStream&) = delete;
  ~ByteStream();

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }
  /// Fills `bytes`, or stops at the end of the file. Returns the number of bytes read.
  std::size_t read_some(std::span<std::byte> bytes);
  /// Fills all of `bytes`, or throws.
  void read_header(std::span<std::byte> bytes);
  /// The most bytes that the file could hold; 0 if that is unknown.
  [[nodiscard]] std::uint64_t size_bound() const;

 private:
  class Source;

  std::filesystem::path path_;
  std::unique_ptr<Source> source_;
};

/// Whether these first bytes of a file are those of IDX or .npy.
TENURE_INTERNAL_API bool begins_as_array(std::span<const std::byte> start);

}  // namespace tenure::detail
