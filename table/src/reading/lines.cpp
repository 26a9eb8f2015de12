#include "lines.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include <zlib.h>

#include <tenure/internal/gzip_file.hpp>
#include <tenure/internal/table/table.hpp>

namespace tenure::detail::table {
namespace {

using namespace std::string_view_literals;

constexpr unsigned kReadBytes = 1 << 18;

bool begins_as_array(std::string_view start) {
  return start.starts_with("\x93NUM") ||
         (start.size() > 2 && start.starts_with("\0\0"sv) && start[2] >= 0x08 && start[2] <= 0x0E);
}

/// iconv's name for the file's UTF-16 or UTF-32 encoding, or null if it has neither. Without a byte
/// order mark, UTF-16 shows by the zero bytes in its ASCII characters.
const char* wide_encoding_of(std::string_view start) {
  if (start.starts_with("\xFF\xFE\0\0"sv)) return "UTF-32LE";
  if (start.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32BE";
  if (start.starts_with("\xFF\xFE")) return "UTF-16LE";
  if (start.starts_with("\xFE\xFF")) return "UTF-16BE";
  std::array<std::size_t, 2> zeros{};
  for (std::size_t index = 0; index < start.size(); ++index) {
    zeros.at(index % 2) += start[index] == 0 ? 1 : 0;
  }
  const auto [few, many] = std::minmax(zeros[0], zeros[1]);
  if (many <= start.size() / 8 || few > many / 16) return nullptr;
  return zeros[1] == many ? "UTF-16LE" : "UTF-16BE";
}

void refuse_other_formats(const std::filesystem::path& path, std::string_view start) {
  constexpr std::array<std::pair<std::string_view, const char*>, 6> kOthers{
      {{"PK\3\4", "a workbook or a zip archive; save it as CSV, or unpack it"},
       {"\xD0\xCF\x11\xE0", "an old Excel workbook; save it as CSV"},
       {"PAR1\x15", "a Parquet file; save it as CSV"},
       {"BZh91AY", "packed with bzip2; unpack it, or use gzip"},
       {"\xFD\x37zXZ", "packed with xz; unpack it, or use gzip"},
       {"\x28\xB5\x2F\xFD", "packed with zstd; unpack it, or use gzip"}}};
  for (const auto& [magic, what] : kOthers) {
    if (start.starts_with(magic)) fail(path, "this is {}", what);
  }
  if (begins_as_array(start)) fail(path, "this is an array, which has no named columns");
}

bool looks_binary(std::string_view text) {
  const auto is_odd = [](char letter) { return letter > 0 && letter < '\t'; };
  return std::ranges::count_if(text, is_odd) > std::ssize(text) / 64;
}

}  // namespace

LineReader::LineReader(std::filesystem::path path, NoteHandler on_note)
    : path_(std::move(path)), on_note_(std::move(on_note)), file_(open_gzip(path_)) {
  if (!file_) fail(path_, "cannot open: {}", std::generic_category().message(errno));
  gzbuffer(file_.get(), kReadBytes);
  const std::string start = read_bytes();
  refuse_other_formats(path_, start);
  if (const char* encoding = wide_encoding_of(start)) unicode_.emplace(encoding);
  append_text(start);
  if (looks_binary(text_)) fail(path_, "this is not a text file");
}

std::string LineReader::read_bytes() {
  std::string bytes(kReadBytes, '\0');
  const int count = gzread(file_.get(), bytes.data(), kReadBytes);
  const std::error_code system(errno, std::generic_category());
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO) fail(path_, "cannot read: {}", system.message());
  if (status != Z_OK) {
    fail(path_, "the gzip data is {}", status == Z_BUF_ERROR ? "truncated" : "damaged");
  }
  bytes.resize(count);
  return bytes;
}

void LineReader::append_text(std::string_view bytes) {
  if (!unicode_) {
    text_ += bytes;
    return;
  }
  partial_ += bytes;
  std::string_view left = partial_;
  if (!unicode_->transcode(left, text_) || (bytes.empty() && !left.empty())) {
    fail(path_, "line {} is not valid UTF-16 or UTF-32, which the file begins in",
         number_ + 1 + std::ranges::count(text_, '\n'));
  }
  partial_ = std::string(left);
}

bool LineReader::refill() {
  text_.erase(0, std::exchange(start_, 0));
  const std::string bytes = read_bytes();
  append_text(bytes);
  return !bytes.empty();
}

std::string_view LineReader::as_utf8(std::string_view line) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  if (is_utf8(line)) return line;
  if (!windows_1252_) {
    windows_1252_.emplace("WINDOWS-1252");
    if (on_note_) {
      on_note_(fmt::format("{}: line {} is not UTF-8, so such lines are read as Windows-1252",
                           text_of(path_), number_));
    }
  }
  transcoded_.clear();
  if (!windows_1252_->transcode(line, transcoded_)) {
    fail(path_, "line {} is neither UTF-8 nor Windows-1252; save the file as UTF-8", number_);
  }
  return transcoded_;
}

std::optional<std::string_view> LineReader::next() {
  const auto is_end = [](char letter) { return letter == '\n' || letter == '\r'; };
  std::size_t length = 0;
  // The byte after the line end must be buffered too, as it may be the LF of a CR LF.
  for (bool has_more = true;; has_more = refill()) {
    const std::string_view rest = std::string_view(text_).substr(start_);
    length = std::find_if(rest.begin() + length, rest.end(), is_end) - rest.begin();
    if (length > kMaxLineBytes) {
      fail(path_, "line {} is longer than the limit of {} MiB", number_ + 1, kMaxLineBytes >> 20);
    }
    if (length + 1 >= rest.size() && has_more) continue;
    if (rest.empty()) return std::nullopt;
    start_ += std::min(rest.size(), length + (rest.substr(length).starts_with("\r\n") ? 2 : 1));
    ++number_;
    return as_utf8(rest.substr(0, length));
  }
}

bool holds_array(const std::filesystem::path& path) {
  const GzipFile file = open_gzip(path);
  std::array<char, 4> start{};
  return file && gzread(file.get(), start.data(), start.size()) == std::ssize(start) &&
         begins_as_array({start.data(), start.size()});
}

}  // namespace tenure::detail::table
