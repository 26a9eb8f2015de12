#include "verdict.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <span>

#include <tenure/internal/table/numbers.hpp>

#include "reading/text.hpp"

namespace tenure::detail::table {
namespace {

/// "CustomerID" and "customer_id" both give customer and id.
std::vector<std::string> words_of(std::string_view name) {
  const auto is_small = [](char letter) { return letter >= 'a' && letter <= 'z'; };
  const auto is_capital = [](char letter) { return letter >= 'A' && letter <= 'Z'; };
  std::vector<std::string> words(1);
  for (std::size_t index = 0; index < name.size(); ++index) {
    const char letter = name[index];
    const bool parts = std::string_view(" _-.:#/()").find(letter) != std::string_view::npos;
    const bool begins = index > 0 && is_capital(letter) && is_small(name[index - 1]);
    if ((parts || begins) && !words.back().empty()) words.emplace_back();
    if (!parts) words.back() += letter;
  }
  if (words.size() > 1 && words.back().empty()) words.pop_back();
  std::ranges::transform(words, words.begin(), key_of);
  return words;
}

bool is_named_as_identifier(const Table& table, std::size_t column) {
  // R and pandas write their row names in a first column without a name.
  if (!table.is_named(column)) return column == 0 && table.layout().has_header;
  const std::string name = table.name_of(column);
  const std::vector<std::string> words = words_of(name);
  return std::ranges::count(std::array{"id", "uuid", "guid", "zip", "zipcode", "postcode"},
                            words.back()) > 0 ||
         words.front() == "id" ||
         std::ranges::count(std::array{"rownames", "rownumber", "unnamed: 0"}, key_of(name)) > 0;
}

bool has_few_labels(const Survey& survey, std::size_t most) {
  return !survey.has_more_labels && survey.labels.size() <= most;
}

std::int64_t kinds_of_word(const Survey& survey) {
  return std::ranges::count_if(survey.labels,
                               [](const Label& label) { return !read_number(label.spelling); });
}

/// Among many numbers, a few words are slips, and one or two that recur stand for no value. But a
/// short scale such as 1, 2, 3+ is sound.
void refuse_stray_words(const Table& table, const Survey& survey, const char* advice) {
  const bool is_short = has_few_labels(survey, 12);
  const bool are_few = survey.words * 4 <= survey.numbers ||
                       (survey.words == 1 && survey.numbers > 1) ||
                       (!is_short && kinds_of_word(survey) <= 2);
  if (survey.words == 0 || !are_few || (is_short && survey.words >= 3)) return;
  const std::string cell = in_quotes(survey.first_word.cell);
  table.fail_at(survey.first_word.row, survey.style.column,
                "{} is not a number, as {} other cells are; correct it, or pass --missing {}{}",
                cell, survey.numbers, cell, advice);
}

/// Whether the categories that would be kept cover enough rows to be of use.
bool has_common_labels(const Survey& survey) {
  std::int64_t seen = 0;
  std::int64_t covered = 0;
  for (std::size_t index = 0; index < survey.labels.size(); ++index) {
    seen += survey.labels[index].count;
    if (index < kUsualCategories) covered = seen;
  }
  return !survey.is_mostly_distinct() && covered * 5 >= seen;
}

/// Whether most of the commoner labels that are words differ, as codes do, which are only by
/// chance all digits.
bool has_many_words(const Survey& survey) {
  const std::int64_t kinds = kinds_of_word(survey);
  return kinds > 20 && kinds * 10 > std::ssize(survey.labels);
}

}  // namespace

Verdict verdict_on(const Table& table, const Survey& survey) {
  if (survey.labels.empty()) return Verdict::empty;
  if (survey.labels.size() == 1 && survey.blanks == 0) return Verdict::constant;
  if (is_named_as_identifier(table, survey.style.column)) {
    const bool are_groups = has_few_labels(survey, kUsualCategories) &&
                            2 * std::ssize(survey.labels) <= survey.labelled;
    return are_groups ? Verdict::category : Verdict::identifier;
  }
  if (2 * survey.dates > survey.labelled) return Verdict::dates;
  if (survey.words == 0 && survey.numbers > 0) return Verdict::number;
  if (!has_many_words(survey)) refuse_stray_words(table, survey, ", --categorical or --ignore");
  return has_common_labels(survey) ? Verdict::category : Verdict::text;
}

bool numbers_its_rows(const Table& table, const Survey& survey, const Moments& moments) {
  constexpr std::array kQuantities{"year", "month", "week", "day", "hour", "time", "age"};
  const std::vector<std::string> words = words_of(table.name_of(survey.style.column));
  if (!moments.is_whole || moments.count < 20 || survey.labels.front().count > 1 ||
      std::ranges::find_first_of(words, kQuantities) != words.end()) {
    return false;
  }
  constexpr std::array kCodes{"no", "nr", "number", "code", "key", "phone", "account"};
  const double reach = (moments.most - moments.least) / static_cast<double>(table.rows());
  return reach < (moments.is_ascending ? 2 : 1) || std::ranges::count(kCodes, words.back()) > 0;
}

bool holds_classes(const Table& table, const Survey& survey) {
  if (survey.words > 0 || survey.numbers == 0) {
    refuse_stray_words(table, survey, " or --task classification");
    return true;
  }
  const auto is_whole = [](const Label& label) {
    return parse_number<long long>(label.key).has_value();
  };
  return has_few_labels(survey, 2) ||
         (has_few_labels(survey, 20) && std::ranges::all_of(survey.labels, is_whole) &&
          3 * std::ssize(survey.labels) <= survey.labelled);
}

std::vector<std::string> ordered_labels(const Survey& survey, std::size_t most) {
  std::vector<Label> kept(survey.labels.begin(),
                          survey.labels.begin() + std::min(most, survey.labels.size()));
  std::ranges::sort(kept, {}, [](const Label& label) {
    const double number =
        read_number(label.key).with_point.value_or(std::numeric_limits<double>::infinity());
    return std::pair(number, label.key);
  });
  std::vector<std::string> spellings(kept.size());
  std::ranges::transform(kept, spellings.begin(), &Label::spelling);
  return spellings;
}

}  // namespace tenure::detail::table
