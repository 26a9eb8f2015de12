#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>

#include <fmt/format.h>

#include <tenure/internal/table/cells.hpp>
#include <tenure/internal/table/numbers.hpp>

#include "text.hpp"

namespace tenure::detail::table {
namespace {

template <std::size_t kCount>
bool is_one_of(const std::array<std::string_view, kCount>& words, std::string_view cell) {
  constexpr std::size_t kLongestWord = 8;
  return cell.size() <= kLongestWord && !is_digit(cell.back()) &&
         std::ranges::count(words, key_of(cell)) > 0;
}

bool is_listed(const std::vector<std::string>& keys, std::string_view cell) {
  return !keys.empty() && std::ranges::count(keys, label_key(cell)) > 0;
}

}  // namespace

MissingWords MissingWords::with(const MissingWords& more) const {
  MissingWords all = *this;
  std::ranges::transform(more.added, std::back_inserter(all.added), label_key);
  std::ranges::transform(more.removed, std::back_inserter(all.removed), label_key);
  return all;
}

bool MissingWords::matches_in_text(std::string_view cell) const {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"na", "n/a", "n.a.", "<na>", "nan", "-nan", "null", "\\n", "?", "#n/a", "#nv", "#div/0!",
       "#value!", "#ref!", "#num!", "#name?", "#null!"});
  return cell.empty() || (is_one_of(kWords, cell) && !is_listed(removed, cell)) ||
         is_listed(added, cell);
}

bool MissingWords::matches_in_numbers(std::string_view cell) const {
  constexpr auto kWords =
      std::to_array<std::string_view>({"none", "nil", "missing", "-", "--", "–", "—", "."});
  return matches_in_text(cell) || (is_one_of(kWords, cell) && !is_listed(removed, cell));
}

std::string label_key(std::string_view cell) {
  constexpr double kExactWholes = 1e15;
  const Number number = read_number(cell);
  std::string key = key_of(cell);
  if (!number && key.size() > 1 && key.back() == '.') key.pop_back();
  if (!number || number.is_ambiguous() || !number.unit.empty()) return key;
  const double value = number.with_point ? *number.with_point : number.with_comma.value();
  // Text with an unsigned exponent, such as 2E3, is more likely a code than a number.
  const bool is_code =
      key.find('e') != std::string::npos && key.find_first_of("+-", 1) == std::string::npos;
  if (value == std::trunc(value) && std::abs(value) < kExactWholes && !is_code) {
    return fmt::to_string(static_cast<long long>(value));
  }
  std::ranges::replace(key, ',', '.');
  return key;
}

}  // namespace tenure::detail::table
