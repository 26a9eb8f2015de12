#include "text.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include <iconv.h>
#include <utf8proc.h>

#include <tenure/memory/error.hpp>

namespace tenure::detail::table {
namespace {

bool is_printable_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; });
}

/// Decodes the first character. Returns its length in bytes, which is negative if it is invalid.
utf8proc_ssize_t first_character(std::string_view text, utf8proc_int32_t& code) {
  return utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                          &code);
}

bool is_blank(utf8proc_int32_t code) {
  constexpr utf8proc_int32_t kZeroWidthSpace = 0x200B;
  constexpr utf8proc_int32_t kByteOrderMark = 0xFEFF;
  const utf8proc_category_t kind = utf8proc_category(code);
  return kind == UTF8PROC_CATEGORY_CC || kind == UTF8PROC_CATEGORY_ZS ||
         kind == UTF8PROC_CATEGORY_ZL || kind == UTF8PROC_CATEGORY_ZP || code == kZeroWidthSpace ||
         code == kByteOrderMark;
}

/// Replaces each blank or control character with a space, and each invalid byte with a question
/// mark.
std::string with_plain_spaces(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t length = first_character(text, code);
    plain += length < 0 ? "?" : is_blank(code) ? " " : text.substr(0, length);
    text.remove_prefix(std::max<utf8proc_ssize_t>(length, 1));
  }
  return plain;
}

void trim(std::string& text) {
  if (text.ends_with(' ')) text.erase(text.find_last_not_of(' ') + 1);
  if (text.starts_with(' ')) text.erase(0, text.find_first_not_of(' '));
}

}  // namespace

Transcoder::Transcoder(const char* encoding) : state_(nullptr, iconv_close) {
  iconv_t opened = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(opened) == -1) {
    throw Error(std::string("this system's iconv cannot read ") + encoding);
  }
  state_.reset(opened);
}

bool Transcoder::transcode(std::string_view& bytes, std::string& text) {
  std::array<char, 1024> piece{};
  while (!bytes.empty()) {
    char* from = const_cast<char*>(bytes.data());
    char* to = piece.data();
    std::size_t left = bytes.size();
    std::size_t room = piece.size();
    const bool has_stopped = iconv(state_.get(), &from, &left, &to, &room) == SIZE_MAX;
    const int reason = has_stopped ? errno : 0;
    text.append(piece.data(), to);
    bytes.remove_prefix(bytes.size() - left);
    if (reason != E2BIG) return reason != EILSEQ;
  }
  return true;
}

bool is_utf8(std::string_view bytes) {
  if (std::ranges::all_of(bytes, [](unsigned char byte) { return byte < 0x80; })) return true;
  while (!bytes.empty()) {
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t length = first_character(bytes, code);
    if (length < 0) return false;
    bytes.remove_prefix(length);
  }
  return true;
}

void clean_cell(std::string& cell) {
  if (!is_printable_ascii(cell)) cell = with_plain_spaces(cell);
  trim(cell);
}

std::string key_of(std::string_view text) {
  std::string key(text);
  if (is_printable_ascii(key)) {
    for (char& letter : key) {
      if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
    }
  } else {
    const std::string plain = with_plain_spaces(text);
    const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> folded(
        utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(plain.c_str())),
        std::free);
    key = folded ? reinterpret_cast<const char*>(folded.get()) : plain;
  }
  char before = 0;
  std::erase_if(key, [&before](char letter) {
    return std::exchange(before, letter) == ' ' && letter == ' ';
  });
  trim(key);
  return key;
}

std::string in_quotes(std::string_view text) {
  std::size_t length = std::min<std::size_t>(text.size(), 60);
  while (length > 0 && length < text.size() && (text[length] & 0xC0) == 0x80) --length;
  return '"' + with_plain_spaces(text.substr(0, length)) + (length < text.size() ? "...\"" : "\"");
}

}  // namespace tenure::detail::table
