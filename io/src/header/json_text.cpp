#include "json_text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tenure::detail {
namespace {

/// Formats a float as Go does: with the fewest digits that round-trip, and with an exponent only
/// below 1e-6 and from 1e21.
std::string go_float(float value) {
  std::array<char, 32> buffer{};
  char* end =
      std::to_chars(buffer.begin(), buffer.end(), std::fabs(value), std::chars_format::scientific)
          .ptr;
  const std::string scientific(buffer.data(), end);
  const std::size_t mark = scientific.find('e');
  const int exponent = std::stoi(scientific.substr(mark + 1));
  const std::string sign = value < 0 ? "-" : "";
  std::string digits = scientific.substr(0, mark);
  if (exponent < -6 || exponent >= 21) return fmt::format("{}{}e{:+}", sign, digits, exponent);

  std::erase(digits, '.');
  if (exponent < 0) return fmt::format("{}0.{}{}", sign, std::string(-exponent - 1, '0'), digits);
  const auto whole = static_cast<std::size_t>(exponent) + 1;
  if (digits.size() <= whole) return fmt::format("{}{:0<{}}", sign, digits, whole);
  return fmt::format("{}{}.{}", sign, digits.substr(0, whole), digits.substr(whole));
}

}  // namespace

std::string json_list(const std::vector<std::string>& items) {
  return fmt::format("[{}]", fmt::join(items, ","));
}

std::string json_integers(std::span<const std::int64_t> numbers) {
  return fmt::format("[{}]", fmt::join(numbers, ","));
}

std::string json_reals(std::span<const float> numbers) {
  std::vector<std::string> items(numbers.size());
  std::ranges::transform(numbers, items.begin(), go_float);
  return json_list(items);
}

JsonText& JsonText::raw(std::string_view key, std::string_view json) {
  if (!members_.empty()) members_ += ',';
  members_.append(json_string(std::string(key))).append(":").append(json);
  return *this;
}

JsonText& JsonText::string(std::string_view key, std::string_view text) {
  return raw(key, json_string(std::string(text)));
}

JsonText& JsonText::real(std::string_view key, float number) { return raw(key, go_float(number)); }

JsonText& JsonText::string_map(std::string_view key,
                               const std::map<std::string, std::string, std::less<>>& map) {
  JsonText inner;
  for (const auto& [name, value] : map) inner.string(name, value);
  return raw(key, inner.text());
}

}  // namespace tenure::detail
