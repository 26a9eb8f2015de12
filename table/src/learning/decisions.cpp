#include "decisions.hpp"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/ranges.h>

#include "reading/text.hpp"

namespace tenure::detail::table {
namespace {

std::string shortened(std::vector<std::string> items, std::size_t most) {
  const std::size_t count = items.size();
  items.resize(std::min(count, most));
  return fmt::format("{}{}", fmt::join(items, ", "),
                     count > most ? fmt::format(" and {} more", count - most) : "");
}

/// The first label that is written in two ways.
std::string merging_in(const Survey& survey) {
  const auto label = std::ranges::find_if(
      survey.labels, [](const Label& own) { return !own.other_spelling.empty(); });
  if (label == survey.labels.end()) return "";
  return fmt::format("; {} counts as {}", in_quotes(label->other_spelling),
                     in_quotes(label->spelling));
}

std::string details_of(const Decision& decision) {
  if (decision.verdict == Verdict::number) {
    const std::int64_t blanks = decision.moments.value().blanks;
    return blanks == 0 ? "" : fmt::format(" ({} missing)", blanks);
  }
  if (decision.verdict == Verdict::text) {
    return fmt::format(" (such as {})", in_quotes(decision.survey.value().first_word.cell));
  }
  if (decision.verdict != Verdict::category) return "";
  const Survey& survey = decision.survey.value();
  const std::size_t kept = decision.column.labels.size() - (survey.blanks > 0 ? 1 : 0);
  return fmt::format(" ({}{}{}{})", kept < survey.labels.size() ? "the commonest " : "", kept,
                     survey.blanks > 0 ? fmt::format(", and {} missing", survey.blanks) : "",
                     merging_in(survey));
}

void tell_target(const Table& table, const Decision& target) {
  const std::string name = in_quotes(target.column.name);
  if (const auto& moments = target.moments) {
    table.note("  target: {}, a regression on numbers from {:g} to {:g}", name, moments->least,
               moments->most);
    return;
  }
  std::vector<std::string> classes(target.column.labels.size());
  std::ranges::transform(target.column.labels, classes.begin(), in_quotes);
  table.note("  target: {}, a classification into {}{}", name, shortened(classes, 12),
             merging_in(target.survey.value()));
}

}  // namespace

void tell_decisions(const Table& table, std::span<const Decision> decisions, std::size_t target) {
  constexpr std::array kHeadings{"numbers, standardised",
                                 "categories",
                                 "left out, as asked",
                                 "left out, as identifiers",
                                 "left out, as text that differs in most rows",
                                 "left out, as dates",
                                 "left out, as constant",
                                 "left out, as empty"};
  tell_target(table, decisions[target]);
  std::map<Verdict, std::vector<std::string>> groups;
  for (const Decision& decision : decisions) {
    const std::size_t position = decision.column.position;
    if (position == target || table.is_void(position)) continue;
    groups[decision.verdict].push_back(in_quotes(decision.column.name) + details_of(decision));
  }
  for (const auto& [verdict, names] : groups) {
    table.note("  {}: {}", kHeadings.at(static_cast<std::size_t>(verdict)), shortened(names, 40));
  }
  if (std::ranges::any_of(decisions,
                          [](const Decision& own) { return own.column.flags_missing; })) {
    table.note("  a missing number counts as the mean, with an input that says so");
  }
  table.note("  --task, --numeric, --categorical and --ignore overrule these choices");
}

}  // namespace tenure::detail::table
