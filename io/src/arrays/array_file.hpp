// What IDX and .npy have in common: a header, then one array of numbers to the end of the file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include <tenure/internal/byte_stream.hpp>
#include <tenure/tensor/shape.hpp>

#include "file.hpp"

namespace tenure::detail {

enum class NumberKind : std::uint8_t { signed_integer, unsigned_integer, real };

struct ArrayHeader {
  std::vector<std::int64_t> extents;
  NumberKind kind = NumberKind::real;
  /// The element size: 1, 2, 4 or 8, but not 1 for floats.
  std::size_t number_bytes = 4;
  bool big_endian = false;
  bool column_major = false;
  /// Whether the numbers are pixel values from 0 to 255.
  bool is_image = false;
};

// `start` is the file's first four bytes. The readers take the rest of the header from `stream`.
bool is_idx(std::span<const std::byte, 4> start);
ArrayHeader read_idx_header(std::span<const std::byte, 4> start, ByteStream& stream);
bool is_npy(std::span<const std::byte, 4> start);
ArrayHeader read_npy_header(ByteStream& stream);

class ArrayFile {
 public:
  /// Reads the header.
  explicit ArrayFile(const std::filesystem::path& path);

  [[nodiscard]] const ArrayHeader& header() const noexcept { return header_; }
  [[nodiscard]] std::int64_t rows() const { return shape_[0]; }
  [[nodiscard]] std::int64_t columns() const { return shape_.elements() / rows(); }

  /// All the numbers in row-major order, as float or std::int64_t. Memory grows with what the file
  /// really holds, whatever its header claims.
  template <class T>
  std::vector<T> read();

 private:
  ByteStream stream_;
  ArrayHeader header_;
  Shape shape_;
};

}  // namespace tenure::detail
