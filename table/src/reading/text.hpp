// The text of cells and names, in UTF-8.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace tenure::detail::table {

/// From another encoding to UTF-8.
class Transcoder {
 public:
  /// `encoding` is a name that iconv knows.
  explicit Transcoder(const char* encoding);

  /// Moves whole characters from the front of `bytes` to the end of `text`. False if it stopped at
  /// one that is not valid.
  bool transcode(std::string_view& bytes, std::string& text);

 private:
  std::unique_ptr<void, int (*)(void*)> state_;
};

bool is_utf8(std::string_view bytes);

/// Takes the spaces off both ends of a cell, and makes any other blank or control character a plain
/// space. The cell must be UTF-8.
void clean_cell(std::string& cell);

/// What names and labels are compared by. Letter case, runs of spaces, the width of letters and the
/// way that accents are stored make no difference to it.
std::string key_of(std::string_view text);

/// For messages: in quotes, and cut short if it is long.
std::string in_quotes(std::string_view text);

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

}  // namespace tenure::detail::table
