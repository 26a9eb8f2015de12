// How Welvet tidies a name before it looks it up. ASCII only, whatever the locale.
#pragma once

#include <string>
#include <string_view>

namespace tenure::detail {

inline std::string_view trimmed(std::string_view name) {
  constexpr std::string_view kSpace = " \t\n\v\f\r";
  const std::size_t first = name.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return name.substr(first, name.find_last_not_of(kSpace) - first + 1);
}

inline std::string lower_case(std::string_view name) {
  std::string lower(name);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

}  // namespace tenure::detail
