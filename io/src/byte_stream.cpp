#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <new>
#include <utility>
#include <vector>

#include <gsl/narrow>
#include <zlib.h>

#include <tenure/internal/byte_stream.hpp>

#include "file.hpp"

namespace tenure::detail {

/// It calls `inflate` itself, since `gzread` drops whatever follows the gzip data without a word.
class ByteStream::Source {
 public:
  explicit Source(const std::filesystem::path& path) : path_(path) {
    if (std::error_code unknown; std::filesystem::is_directory(path, unknown)) {
      errno = EISDIR;
      fail_system(path, "read");
    }
    file_.open(path, std::ios::binary);
    if (!file_) fail_system(path, "open");
    is_gzip = has_input() && zlib_.avail_in > 1 && buffer_[0] == kMagic && buffer_[1] == 0x8B;
    constexpr int kGzipOnly = 16 + MAX_WBITS;
    if (inflateInit2(&zlib_, kGzipOnly) != Z_OK) throw std::bad_alloc();
  }
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  ~Source() { inflateEnd(&zlib_); }

  std::size_t read_some(std::span<std::byte> bytes) {
    zlib_.next_out = reinterpret_cast<Bytef*>(bytes.data());
    zlib_.avail_out = gsl::narrow<uInt>(bytes.size());
    while (zlib_.avail_out > 0 && (has_input() || is_in_member_)) is_gzip ? unpack() : copy();
    return bytes.size() - zlib_.avail_out;
  }

  bool is_gzip = false;

 private:
  static constexpr Bytef kMagic = 0x1F;

  bool has_input() {
    if (zlib_.avail_in > 0) return true;
    file_.read(reinterpret_cast<char*>(buffer_.data()), std::ssize(buffer_));
    if (file_.bad()) fail_system(path_, "read");
    zlib_.next_in = buffer_.data();
    zlib_.avail_in = static_cast<uInt>(file_.gcount());
    return zlib_.avail_in > 0;
  }

  void copy() {
    const uInt count = std::min(zlib_.avail_in, zlib_.avail_out);
    zlib_.next_out = std::copy_n(zlib_.next_in, count, zlib_.next_out);
    zlib_.next_in += count;
    zlib_.avail_in -= count;
    zlib_.avail_out -= count;
  }

  /// Several gzip members in a row are one file, as `cat a.gz b.gz` makes.
  void unpack() {
    if (!is_in_member_ && *zlib_.next_in != kMagic) {
      fail_file(path_, "other bytes follow the gzip data; what is appended must be gzipped too");
    }
    const int status = inflate(&zlib_, Z_NO_FLUSH);
    is_in_member_ = status != Z_STREAM_END;
    if (status == Z_STREAM_END) inflateReset(&zlib_);
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status == Z_BUF_ERROR) fail_file(path_, "the gzip data is truncated");
    if (status != Z_OK && is_in_member_) fail_file(path_, "the gzip data is damaged");
  }

  std::filesystem::path path_;
  std::ifstream file_;
  std::vector<Bytef> buffer_ = std::vector<Bytef>(std::size_t{1} << 18);
  z_stream zlib_{};
  bool is_in_member_ = false;
};

ByteStream::ByteStream(std::filesystem::path path)
    : path_(std::move(path)), source_(std::make_unique<Source>(path_)) {}

ByteStream::~ByteStream() = default;

std::size_t ByteStream::read_some(std::span<std::byte> bytes) { return source_->read_some(bytes); }

void ByteStream::read_header(std::span<std::byte> bytes) {
  if (read_some(bytes) < bytes.size()) fail_file(path_, "the file is truncated within its header");
}

std::uint64_t ByteStream::size_bound() const {
  constexpr std::uint64_t kBestGzipRatio = 1032;
  std::error_code unknown;
  const std::uint64_t size = std::filesystem::file_size(path_, unknown);
  return unknown ? 0 : size * (source_->is_gzip ? kBestGzipRatio : 1);
}

}  // namespace tenure::detail
