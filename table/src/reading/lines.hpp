#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <tenure/internal/table/messages.hpp>

#include "text.hpp"

struct gzFile_s;

namespace tenure::detail::table {

/// The size limit for a line, and for a row whose quoted cells span several lines.
inline constexpr std::size_t kMaxLineBytes = std::size_t{4} << 20;

/// Reads a text file's lines, as UTF-8 and without their line ends. The file may be gzipped or a
/// pipe, and in UTF-8, UTF-16, UTF-32 or Windows-1252.
class LineReader {
 public:
  /// Throws `FileError` if the file cannot be read as text, and so does `next`.
  LineReader(std::filesystem::path path, NoteHandler on_note);

  /// Returns nullopt at the end of the file. The view is valid until the next call.
  std::optional<std::string_view> next();
  /// The number of the line last returned, from 1.
  [[nodiscard]] std::int64_t number() const { return number_; }

 private:
  /// Returns the next bytes of the file, or none at its end.
  std::string read_bytes();
  void append_text(std::string_view bytes);
  bool refill();
  std::string_view as_utf8(std::string_view line);

  std::filesystem::path path_;
  NoteHandler on_note_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  /// The transcoder for a UTF-16 or UTF-32 file, and the first bytes of a character that a read cut
  /// in two.
  std::optional<Transcoder> unicode_;
  std::string partial_;
  /// The fallback for invalid UTF-8. It is chosen line by line, since concatenated files mix
  /// encodings.
  std::optional<Transcoder> windows_1252_;
  std::string transcoded_;
  std::string text_;
  std::size_t start_ = 0;
  std::int64_t number_ = 0;
};

}  // namespace tenure::detail::table
