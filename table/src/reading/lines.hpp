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

/// Of a line, and of a row whose quotes span several.
inline constexpr std::size_t kMaxLineBytes = std::size_t{4} << 20;

/// The lines of a text file, in UTF-8 and without their ends. The file may be gzipped or a pipe,
/// and in UTF-8, UTF-16, UTF-32 or Windows-1252.
class LineReader {
 public:
  /// Throws `FileError`, as `next` does.
  LineReader(std::filesystem::path path, NoteHandler on_note);

  /// The view is good until the next call.
  std::optional<std::string_view> next();
  /// Of the last line, from 1.
  [[nodiscard]] std::int64_t number() const { return number_; }

 private:
  /// Empty at the end of the file.
  std::string read_bytes();
  void append_text(std::string_view bytes);
  bool refill();
  std::string_view as_utf8(std::string_view line);

  std::filesystem::path path_;
  NoteHandler on_note_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  /// For UTF-16 and UTF-32, with the start of a character that a read has cut in two.
  std::optional<Transcoder> unicode_;
  std::string partial_;
  /// For each line that is not UTF-8, since files get joined and appended to.
  std::optional<Transcoder> windows_1252_;
  std::string transcoded_;
  std::string text_;
  std::size_t start_ = 0;
  std::int64_t number_ = 0;
};

}  // namespace tenure::detail::table
