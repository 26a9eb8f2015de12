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

constexpr auto kMissingWords = std::to_array<std::string_view>(
    {"na", "n/a", "n.a.", "<na>", "nan", "-nan", "null", "\\n", "?", "#n/a", "#nv", "#div/0!",
     "#value!", "#ref!", "#num!", "#name?", "#null!"});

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
  return cell.empty() || (is_one_of(kMissingWords, cell) && !is_listed(removed, cell)) ||
         is_listed(added, cell);
}

bool MissingWords::matches_in_numbers(std::string_view cell) const {
  constexpr auto kWords =
      std::to_array<std::string_view>({"none", "nil", "missing", "-", "--", "–", "—", "."});
  return cell.empty() || is_one_of(kMissingWords, cell) || is_one_of(kWords, cell) ||
         is_listed(added, cell);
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

std::optional<bool> truth_of(std::string_view cell) {
  constexpr std::array kYes{"1", "yes", "y", "true", "t", "on", "ja", "wahr", "oui", "vrai", "sí"};
  constexpr std::array kNo{"0", "no", "n", "false", "f", "off", "nein", "falsch", "non", "faux"};
  const std::string key = label_key(cell);
  if (std::ranges::count(kYes, key) > 0) return true;
  return std::ranges::count(kNo, key) > 0 ? std::optional(false) : std::nullopt;
}

LabelIndex::LabelIndex(const std::vector<std::string>& labels) {
  std::array<std::vector<std::int64_t>, 2> truths;
  for (std::int64_t index = 0; index < std::ssize(labels); ++index) {
    by_spelling_.emplace(labels[index], index);
    const auto [entry, is_new] = by_key_.emplace(label_key(labels[index]), index);
    if (!is_new) entry->second = -1;
    if (const auto truth = truth_of(labels[index])) truths.at(*truth ? 1 : 0).push_back(index);
  }
  // A third label may be "maybe", or the missing value. Among more, y and n are just codes.
  if (labels.size() <= 3 && truths[0].size() == 1 && truths[1].size() == 1) {
    by_truth_ = {truths[0][0], truths[1][0]};
  }
}

std::int64_t LabelIndex::find(std::string_view cell) const {
  if (const auto same = by_spelling_.find(cell); same != by_spelling_.end()) return same->second;
  if (const auto alike = by_key_.find(label_key(cell)); alike != by_key_.end())
    return alike->second;
  const std::optional<bool> truth = truth_of(cell);
  return truth ? by_truth_.at(*truth ? 1 : 0) : -1;
}

}  // namespace tenure::detail::table
