#include "decisions.hpp"

#include <algorithm>
#include <array>

#include <fmt/ranges.h>

#include "reading/text.hpp"

namespace tenure::detail::table {
namespace {

std::string shortened(std::vector<std::string> items, std::size_t limit) {
  const std::size_t count = items.size();
  items.resize(std::min(count, limit));
  return fmt::format("{}{}", fmt::join(items, ", "),
                     count > limit ? fmt::format(" and {} more", count - limit) : "");
}

/// Describes the first label that has two spellings. Returns "" if none has.
std::string describe_merged_spelling(const ColumnProfile& profile) {
  const auto label = std::ranges::find_if(
      profile.labels, [](const Label& own) { return !own.other_spelling.empty(); });
  if (label == profile.labels.end()) return "";
  return fmt::format("; {} counts as {}", in_quotes(label->other_spelling),
                     in_quotes(label->spelling));
}

std::string details_of(const Decision& decision) {
  if (decision.kind == ColumnKind::number) {
    const std::int64_t missing_count = decision.moments.value().missing_count;
    return missing_count == 0 ? "" : fmt::format(" ({} missing)", missing_count);
  }
  if (decision.kind == ColumnKind::text) {
    return fmt::format(" (such as {})", in_quotes(decision.profile.value().first_word.cell));
  }
  if (decision.kind != ColumnKind::category) return "";
  const ColumnProfile& profile = decision.profile.value();
  const std::size_t kept = decision.column.labels.size() - (profile.missing_count > 0 ? 1 : 0);
  return fmt::format(
      " ({}{}{}{})", kept < profile.labels.size() ? "the commonest " : "", kept,
      profile.missing_count > 0 ? fmt::format(", and {} missing", profile.missing_count) : "",
      describe_merged_spelling(profile));
}

void report_target(const Table& table, const Decision& target) {
  const std::string name = in_quotes(target.column.name);
  if (const auto& moments = target.moments) {
    table.note("  target: {}, a regression on numbers from {:g} to {:g}", name, moments->min,
               moments->max);
    return;
  }
  std::vector<std::string> classes(target.column.labels.size());
  std::ranges::transform(target.column.labels, classes.begin(), in_quotes);
  table.note("  target: {}, a classification into {}{}", name, shortened(classes, 12),
             describe_merged_spelling(target.profile.value()));
}

}  // namespace

void report_decisions(const Table& table, std::span<const Decision> decisions, std::size_t target) {
  constexpr std::array kHeadings{"numbers, standardised",
                                 "categories",
                                 "left out, as asked",
                                 "left out, as identifiers",
                                 "left out, as text that differs in most rows",
                                 "left out, as dates",
                                 "left out, as constant",
                                 "left out, as empty"};
  report_target(table, decisions[target]);
  std::array<std::vector<std::string>, kHeadings.size()> groups;
  for (const Decision& decision : decisions) {
    const std::size_t position = decision.column.position;
    if (position == target || table.is_blank_column(position)) continue;
    groups.at(static_cast<std::size_t>(decision.kind))
        .push_back(in_quotes(decision.column.name) + details_of(decision));
  }
  for (std::size_t kind = 0; kind < groups.size(); ++kind) {
    if (groups.at(kind).empty()) continue;
    table.note("  {}: {}", kHeadings.at(kind), shortened(groups.at(kind), 40));
  }
  if (std::ranges::any_of(decisions,
                          [](const Decision& own) { return own.column.flags_missing; })) {
    table.note("  a missing number counts as the mean, with an input that says so");
  }
  table.note("  --task, --numeric, --categorical and --ignore overrule these choices");
}

}  // namespace tenure::detail::table
