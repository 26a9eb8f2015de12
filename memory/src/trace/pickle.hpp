#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

namespace tenure::detail {

/// Writes plain data in Python's pickle protocol 2. It has no opcode that runs code.
class Pickle {
 public:
  /// The number is below 2^63.
  void add(std::uint64_t number) {
    if (number <= INT32_MAX) {
      put('J', number, 4);
      return;
    }
    put('\x8A', 8, 1);
    put_number(number, 8);
  }
  /// The text is UTF-8.
  void add(std::string_view text) {
    if (const auto known = texts_.find(text); known != texts_.end()) {
      recall(known->second);
      return;
    }
    put('X', text.size(), 4);
    bytes_ += text;
    texts_.emplace(text, remember());
  }
  void add_list() { bytes_ += ']'; }
  /// Moves the last value into the list before it. PyTorch's viewer cannot take many at once.
  void append() { bytes_ += 'a'; }
  template <class Fill>
  void append_dict(const Fill& fill) {
    add_dict(fill);
    append();
  }
  /// `fill` adds the keys and values in turn.
  template <class Fill>
  void add_dict(const Fill& fill) {
    bytes_ += "}(";
    fill();
    bytes_ += 'u';
  }
  template <class Value>
  void item(std::string_view key, const Value& value) {
    add(key);
    add(value);
  }
  /// Makes a tuple of the last two values.
  void pair_up() { bytes_ += '\x86'; }

  /// Numbers the last value, so that `recall` can add it again.
  std::uint32_t remember() {
    put('r', memos_, 4);
    return memos_++;
  }
  void recall(std::uint32_t memo) { put('j', memo, 4); }

  [[nodiscard]] std::string finish() && { return std::move(bytes_ += '.'); }

 private:
  void put(char opcode, std::uint64_t number, int width) {
    bytes_ += opcode;
    put_number(number, width);
  }
  void put_number(std::uint64_t number, int width) {
    for (int byte = 0; byte < width; ++byte) bytes_ += static_cast<char>(number >> (8 * byte));
  }

  std::string bytes_ = "\x80\x02";
  std::map<std::string, std::uint32_t, std::less<>> texts_;
  std::uint32_t memos_ = 0;
};

}  // namespace tenure::detail
