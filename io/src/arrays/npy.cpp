// NumPy's .npy: a magic string, a version, a length, and a Python dict such as
// {'descr': '<f4', 'fortran_order': False, 'shape': (3, 2), }
#include <array>
#include <charconv>
#include <cstring>
#include <set>
#include <string>
#include <string_view>

#include "array_file.hpp"

namespace tenure::detail {
namespace {

constexpr std::size_t kMaxNpyHeaderBytes = 1 << 16;

class DictParser {
 public:
  DictParser(std::string_view text, const std::filesystem::path& path) : rest_(text), path_(path) {}

  ArrayHeader parse() {
    std::set<std::string_view> keys;
    expect("{");
    items("}", [&] {
      const std::string_view key = quoted();
      expect(":");
      if (!keys.insert(key).second) fail_syntax("each key once");
      value_of(key);
    });
    if (keys.size() != 3) fail_syntax("the keys descr, fortran_order and shape");
    skip_space();
    if (!rest_.empty()) fail_syntax("nothing after the closing brace");
    return header_;
  }

 private:
  void value_of(std::string_view key) {
    if (key == "descr") {
      if (accept("[")) fail_file(path_, "structured arrays are not supported; save plain numbers");
      number_type(quoted());
    } else if (key == "fortran_order") {
      header_.column_major = accept("True");
      if (!header_.column_major) expect("False");
    } else if (key == "shape") {
      expect("(");
      items(")", [this] { header_.extents.push_back(integer()); });
    } else {
      fail_syntax("the keys descr, fortran_order and shape");
    }
  }

  void number_type(std::string_view name) {
    static const std::set<std::string_view> known{"b1", "i1", "i2", "i4", "i8", "u1",
                                                  "u2", "u4", "u8", "f2", "f4", "f8"};
    if (name.find_first_of("<>|=") != 0 || !known.contains(name.substr(1))) {
      fail_file(path_, "the dtype '", name,
                "' is not supported; save booleans, integers, or floats of up to 64 bits");
    }
    header_.big_endian = name[0] == '>';
    header_.number_bytes = static_cast<std::size_t>(name[2] - '0');
    header_.kind = name[1] == 'i' ? NumberKind::signed_integer : NumberKind::unsigned_integer;
    if (name[1] == 'f') header_.kind = NumberKind::real;
  }

  /// Parses comma-separated items up to `close`. A trailing comma is allowed.
  template <class Item>
  void items(std::string_view close, const Item& item) {
    while (!accept(close)) {
      item();
      if (accept(",")) continue;
      expect(close);
      return;
    }
  }

  std::string_view quoted() {
    const char quote = accept("\"") ? '"' : '\'';
    if (quote == '\'') expect("'");
    const std::size_t end = rest_.find(quote);
    if (end == std::string_view::npos) fail_syntax("a closing quote");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  std::int64_t integer() {
    skip_space();
    std::int64_t number = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    if (error != std::errc()) fail_syntax("an extent below 2^63");
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    accept("L");  // Python 2's long.
    return number;
  }

  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail_syntax(token);
  }

  [[noreturn]] void fail_syntax(std::string_view expected) const {
    fail_file(path_, "the .npy header is damaged: expected ", expected);
  }

  std::string_view rest_;
  const std::filesystem::path& path_;
  ArrayHeader header_;
};

}  // namespace

bool is_npy(std::span<const std::byte, 4> start) {
  return std::memcmp(start.data(), "\x93NUM", start.size()) == 0;
}

ArrayHeader read_npy_header(ByteStream& stream) {
  const std::filesystem::path& path = stream.path();
  std::array<char, 4> rest{};  // The magic string's end, then the major and minor version.
  stream.read_header(std::as_writable_bytes(std::span(rest)));
  if (rest[0] != 'P' || rest[1] != 'Y') fail_file(path, "this is neither an IDX nor a .npy file");
  if (rest[2] < 1 || rest[2] > 3 || rest[3] != 0) {
    fail_file(path, ".npy version ", +rest[2], ".", +rest[3], " is not supported");
  }

  std::uint32_t length = 0;
  stream.read_header(std::as_writable_bytes(std::span(&length, 1)).first(rest[2] == 1 ? 2 : 4));
  if (length > kMaxNpyHeaderBytes) {
    fail_file(path, "a .npy header of ", length, " bytes is over the limit of ",
              kMaxNpyHeaderBytes);
  }
  std::string dict(length, ' ');
  stream.read_header(std::as_writable_bytes(std::span(dict)));
  return DictParser(dict, path).parse();
}

}  // namespace tenure::detail
