#include "profile.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

namespace tenure::detail::table {
namespace {

using Spellings = std::unordered_map<std::string, std::int64_t>;

std::vector<Label> labels_of(const Spellings& spellings) {
  std::vector<std::pair<std::string, std::int64_t>> sorted(spellings.begin(), spellings.end());
  std::ranges::sort(sorted, [](const auto& a, const auto& b) {
    return std::tie(b.second, a.first) < std::tie(a.second, b.first);
  });
  std::map<std::string, Label> by_key;
  for (const auto& [spelling, count] : sorted) {
    const std::string key = label_key(spelling);
    Label& label = by_key.try_emplace(key, Label{key, spelling}).first->second;
    if (label.count > 0 && label.other_spelling.empty()) label.other_spelling = spelling;
    label.count += count;
  }
  std::vector<Label> labels;
  labels.reserve(by_key.size());
  for (auto& [key, label] : by_key) labels.push_back(std::move(label));
  std::ranges::sort(labels, [](const Label& a, const Label& b) {
    return std::tie(b.count, a.key) < std::tie(a.count, b.key);
  });
  return labels;
}

}  // namespace

ColumnProfile::ColumnProfile(const Table& table, std::size_t column, const RowSet& rows,
                             const MissingWords& missing)
    : style{column} {
  constexpr std::size_t kMostSpellings = 20'000;
  Spellings spellings;
  std::string spelling;
  table.visit(column, [&](std::int64_t row, std::string_view cell) {
    const bool is_blank = missing.matches_in_numbers(cell);
    const Number number = is_blank ? Number{} : read_number(cell);
    style.add(row, cell, number);
    if (!rows[row]) return;

    if (number) {
      ++numbers;
    } else if (!is_blank) {
      ++words;
      dates += is_date(cell) ? 1 : 0;
      first_word.set_if_first(row, cell);
    }
    if (is_blank && missing.matches_in_text(cell)) {
      ++missing_count;
      return;
    }
    ++labelled;
    if (has_more_labels) return;
    ++spellings[spelling = cell];
    has_more_labels = spellings.size() > kMostSpellings;
  });
  labels = labels_of(spellings);
}

bool ColumnProfile::is_mostly_distinct() const {
  std::int64_t seen = 0;
  for (const Label& label : labels) seen += label.count;
  return std::ssize(labels) > std::max<std::int64_t>(seen / 2, 3);
}

Moments::Moments(const Table& table, std::size_t column, const RowSet& rows, DecimalMark mark,
                 const MissingWords& missing) {
  // The sums are relative to the first value, so that a large mean costs the variance no precision.
  double origin = 0;
  long double sum = 0;
  long double squares = 0;
  table.visit(column, [&](std::int64_t row, std::string_view cell) {
    if (!rows[row]) return;
    const std::optional<double> value = value_at(table, row, column, cell, mark, missing);
    if (!value) {
      ++missing_count;
      return;
    }
    if (count++ == 0) origin = min = max = *value;
    is_ascending = is_ascending && *value >= max;
    min = std::min(min, *value);
    max = std::max(max, *value);
    is_whole = is_whole && *value == std::trunc(*value);
    const long double distance = *value - origin;
    sum += distance;
    squares += distance * distance;
  });
  if (count == 0) return;
  const long double shift = sum / count;
  mean = static_cast<double>(origin + shift);
  deviation = static_cast<double>(std::sqrt(std::abs((squares / count) - (shift * shift))));
}

}  // namespace tenure::detail::table
