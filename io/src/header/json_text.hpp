// Headers are written as text, because Welvet's key order and number style must be met exactly.
#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "json_header.hpp"

namespace tenure::detail {

/// A JSON array of items that are JSON already.
[[nodiscard]] std::string json_list(const std::vector<std::string>& items);
[[nodiscard]] std::string json_integers(std::span<const std::int64_t> numbers);
[[nodiscard]] std::string json_reals(std::span<const float> numbers);

/// An object, without white space, whose keys keep the order in which they are added.
class JsonText {
 public:
  /// Adds a key whose value is JSON already.
  JsonText& raw(std::string_view key, std::string_view json);
  JsonText& string(std::string_view key, std::string_view text);
  JsonText& real(std::string_view key, float number);
  JsonText& integer(std::string_view key, std::integral auto number) {
    return raw(key, std::to_string(number));
  }
  /// Adds an integer, unless it is 0.
  JsonText& nonzero(std::string_view key, std::int64_t number) {
    return number == 0 ? *this : integer(key, number);
  }
  JsonText& string_map(std::string_view key,
                       const std::map<std::string, std::string, std::less<>>& map);

  [[nodiscard]] std::string text() const { return "{" + members_ + "}"; }

 private:
  std::string members_;
};

}  // namespace tenure::detail
