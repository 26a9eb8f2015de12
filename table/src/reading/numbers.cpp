#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <sstream>
#include <string>

#include <tenure/internal/table/numbers.hpp>

#include "text.hpp"

namespace tenure::detail::table {
namespace {

/// The units that a number may have. A currency code needs a space beside it, as EUR1 may be a
/// name.
constexpr auto kUnits =
    std::to_array<std::string_view>({"%", "$", "€", "£", "¥", "₹", "₩", "₽", "₺", " eur", "eur ",
                                     " usd", "usd ", " gbp", "gbp ", " chf", "chf "});

/// Removes the leading digits from `text`, and returns them.
std::string_view take_digits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

/// Parses an unsigned number in C's syntax.
std::optional<double> plain_value(std::string_view text) {
  if (text.empty() || !(is_digit(text.front()) || text.front() == '.')) return std::nullopt;
  double value = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (stop != text.data() + text.size()) return std::nullopt;
  if (error == std::errc()) return value;
  // from_chars does not tell overflow from underflow, and a stream does.
  std::istringstream stream{std::string(text)};
  stream.imbue(std::locale::classic());
  stream >> value;
  return value > 1 ? std::numeric_limits<double>::infinity() : value;
}

/// Parses an unsigned number with the given marks. The integer digits may come in groups of three
/// or, as in India, in groups of two before the last three.
std::optional<double> value_with(std::string_view text, char decimal, char thousands) {
  std::string plain(take_digits(text));
  const char between = text.empty() ? '\0' : text.front();
  if (between == thousands || between == ' ' || between == '\'') {
    if (plain.empty() || plain.size() > 3 || plain.front() == '0') return std::nullopt;
    std::size_t group = 0;
    for (bool is_indian = between == ',' && plain.size() < 3; text.starts_with(between);) {
      if (group == 3) is_indian = false;
      text.remove_prefix(1);
      const std::string_view digits = take_digits(text);
      group = digits.size();
      if (group != 3 && (group != 2 || !is_indian)) return std::nullopt;
      plain += digits;
    }
    if (group != 3) return std::nullopt;
  }
  if (text.starts_with(decimal)) {
    plain += '.';
    text.remove_prefix(1);
  } else if (text.starts_with('.')) {
    return std::nullopt;
  }
  return plain_value(plain.append(text));
}

/// The signs and units around a number's digits.
class Affixes {
 public:
  /// Removes the affixes from `text`. Returns false if it had two signs or two units.
  bool take_from(std::string_view& text) {
    if (text.starts_with('(') && text.ends_with(')')) {
      text = text.substr(1, text.size() - 2);
      is_negative = true;
      ++signs_;
    }
    while (take_one(text)) {
    }
    return signs_ <= 1 && units_ <= 1;
  }

  bool is_negative = false;
  std::string_view unit;

 private:
  static bool take_either_end(std::string_view& text, std::string_view part) {
    if (text.starts_with(part)) {
      text.remove_prefix(part.size());
    } else if (text.ends_with(part)) {
      text.remove_suffix(part.size());
    } else {
      return false;
    }
    return true;
  }

  bool take_one(std::string_view& text) {
    if (text.starts_with('+')) {  // Only a leading plus is a sign: "5+" is a range.
      text.remove_prefix(1);
      ++signs_;
      return true;
    }
    for (const std::string_view minus : {"-", "−", "–"}) {
      if (!take_either_end(text, minus)) continue;
      is_negative = true;
      ++signs_;
      return true;
    }
    for (const std::string_view known : kUnits) {
      if (!take_either_end(text, known)) continue;
      unit = known.substr(known.starts_with(' ') ? 1 : 0, 3);
      ++units_;
      return true;
    }
    return take_either_end(text, " ");
  }

  int signs_ = 0;
  int units_ = 0;
};

Number read_formatted_number(std::string_view cell) {
  constexpr std::string_view kCurlyApostrophe = "’";
  std::string key = key_of(cell);
  for (std::size_t at = 0; (at = key.find(kCurlyApostrophe, at)) != std::string::npos;) {
    key.erase(at, kCurlyApostrophe.size() - 1)[at] = '\'';
  }
  std::string_view digits = key;
  Affixes affixes;
  if (!affixes.take_from(digits)) return {};
  Number number{value_with(digits, '.', ','), value_with(digits, ',', '.'), affixes.unit};
  if (digits == "inf" || digits == "infinity" || digits == "∞") {
    number.with_point = number.with_comma = std::numeric_limits<double>::infinity();
  }
  const double divisor = (affixes.unit == "%" ? 100 : 1) * (affixes.is_negative ? -1 : 1);
  if (number.with_point) *number.with_point /= divisor;
  if (number.with_comma) *number.with_comma /= divisor;
  return number;
}

/// Whether the cell has superscripts or the like. Unicode normalisation would make plain digits of
/// them, but 10² is not 102.
bool has_superscripts(std::string_view cell) {
  return std::ranges::any_of(
      std::array{"¹", "²", "³", "\xE2\x81", "\xE2\x82\x80"},
      [cell](const char* part) { return cell.find(part) != std::string_view::npos; });
}

}  // namespace

Number read_number(std::string_view cell) {
  constexpr std::size_t kLongestNumber = 400;
  if (cell.empty() || cell.size() > kLongestNumber) return {};
  const bool is_negative = cell.front() == '-';
  const std::string_view digits = cell.substr(is_negative ? 1 : 0);
  if (const auto plain = plain_value(digits)) {
    const double sign = is_negative ? -1 : 1;
    const std::size_t point = digits.find('.');
    if (point == std::string_view::npos) return {sign * *plain, sign * *plain};
    const bool may_be_grouped =
        point + 4 == digits.size() || (point + 4 < digits.size() && !is_digit(digits[point + 4]));
    const auto grouped = may_be_grouped ? value_with(digits, ',', '.') : std::nullopt;
    return {sign * *plain, grouped ? std::optional(sign * *grouped) : std::nullopt};
  }
  const auto lower = static_cast<char>(cell.front() | 0x20);
  const bool may_follow_code = cell.size() > 4 && cell[3] == ' ';
  if (lower >= 'a' && lower <= 'z' && lower != 'i' && !may_follow_code) return {};
  return has_superscripts(cell) ? Number{} : read_formatted_number(cell);
}

}  // namespace tenure::detail::table
