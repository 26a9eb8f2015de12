// Usage errors, and the parsing of flags' values.
#pragma once

#include <algorithm>
#include <cctype>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>

#include <fmt/format.h>

#include <tenure/internal/table/numbers.hpp>

namespace trainer {

/// Flags that are invalid, alone or together. The exit code is 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

using tenure::detail::table::parse_number;

template <class T>
struct Range {
  T least;
  T most;
  const char* words;

  [[nodiscard]] T parse(const std::string& flag, const std::string& text) const {
    const auto number = parse_number<T>(text);
    if (number && *number >= least && *number <= most) return *number;
    throw UsageError(fmt::format("{}: \"{}\" is not {}", flag, text, words));
  }
  [[nodiscard]] static std::string show(T number) { return fmt::to_string(number); }
  [[nodiscard]] static std::string type_name() { return std::is_integral_v<T> ? "N" : "X"; }
};

/// Parses one of a set of names. Letter case and underscores do not matter.
template <class T>
struct Choice {
  std::map<std::string, T> values;

  [[nodiscard]] T parse(const std::string& flag, const std::string& text) const {
    for (const auto& [name, value] : values) {
      if (bare(name) == bare(text)) return value;
    }
    throw UsageError(fmt::format("{}: \"{}\" is not one of {}", flag, text, type_name()));
  }
  [[nodiscard]] std::string show(T value) const {
    return std::ranges::find(values, value, &std::pair<const std::string, T>::second)->first;
  }
  [[nodiscard]] std::string type_name() const {
    std::string names;
    for (const auto& [name, value] : values) names += (names.empty() ? "{" : ",") + name;
    return names + "}";
  }

 private:
  static std::string bare(std::string name) {
    std::erase(name, '_');
    for (char& letter : name)
      letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    return name;
  }
};

}  // namespace trainer
