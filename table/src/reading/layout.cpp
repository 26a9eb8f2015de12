#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include <tenure/internal/table/cells.hpp>
#include <tenure/internal/table/layout.hpp>
#include <tenure/internal/table/messages.hpp>
#include <tenure/internal/table/numbers.hpp>

#include "records.hpp"
#include "text.hpp"

namespace tenure::detail::table {
namespace {

/// The separator that a line such as "sep=;" declares, which is Excel's convention.
std::optional<char> declared_separator(const std::string& line) {
  constexpr std::string_view kStart = "sep=";
  const std::string_view text = std::string_view(line).substr(line.starts_with('"') ? 1 : 0);
  if (text.size() <= kStart.size() || key_of(text.substr(0, kStart.size())) != kStart) return {};
  const char separator = text[kStart.size()];
  return std::string_view(",;|\t").find(separator) == std::string_view::npos
             ? std::nullopt
             : std::optional(separator);
}

bool is_number(const std::string& cell) { return static_cast<bool>(read_number(cell)); }

bool is_word(const std::string& cell) {
  return !MissingWords().matches_in_numbers(cell) && !read_number(cell) && !is_date(cell);
}

bool has_label(const Record& record, const LayoutHints& hints) {
  return std::ranges::any_of(record.cells, [&](const std::string& cell) {
    return !cell.empty() && hints.labels.contains(label_key(cell));
  });
}

/// A candidate layout: the file's first lines, as one separator splits them.
class Candidate {
 public:
  Candidate(char separator, std::span<const std::string> lines, std::size_t skipped,
            const LayoutHints& hints)
      : separator_(separator) {
    RecordParser parser(separator);
    for (std::size_t index = skipped; index < lines.size(); ++index) {
      const auto number = static_cast<std::int64_t>(index + 1);
      if (number < hints.header_line.value_or(0)) continue;
      const RecordParser::Status status = parser.feed(lines[index], number);
      Record& record = parser.record();
      // A malformed record is kept, so that reading the file reaches it and reports the error.
      const bool is_cut = status == RecordParser::Status::malformed ||
                          (status == RecordParser::Status::open && index + 1 == lines.size());
      if (is_cut) record.cells.emplace_back("\"");
      if ((is_cut || status == RecordParser::Status::complete) && record.used_cells() > 0) {
        records_.push_back(record);
      }
    }
    if (records_.empty()) return;
    if (!hints.header_line) find_names(hints.names);
    if (names_found_ == 0 && hints.header_line.value_or(0) == 0) skip_titles(hints);
  }

  [[nodiscard]] bool is_empty() const { return records_.empty(); }
  [[nodiscard]] bool has_names() const { return names_found_ > 0; }
  [[nodiscard]] char separator() const { return separator_; }
  [[nodiscard]] const Record& first() const { return records_.at(first_); }
  [[nodiscard]] std::span<const Record> rest() const {
    return std::span(records_).subspan(first_ + 1);
  }

  /// Ranks the candidates: the one with the greatest score wins.
  [[nodiscard]] std::tuple<std::size_t, bool, double, std::ptrdiff_t, bool> score() const {
    if (is_empty()) return {0, false, -1, 0, false};
    const std::size_t width = first().cells.size();
    double fitting = 1;
    std::ptrdiff_t most_numbers = 0;
    for (const Record& row : std::span(records_).subspan(first_)) {
      fitting += row.cells.size() >= first().used_cells() && row.used_cells() <= width ? 1 : 0;
      most_numbers = std::max(most_numbers, std::ranges::count_if(row.cells, is_number));
    }
    // The fit is capped, since a few misfits show faults in the file, not a wrong separator.
    const double fit = std::min(fitting / static_cast<double>(rest().size() + 2), 0.9);
    // Any separator fits a single column. Commas win that tie, since only with them is 1.234 read
    // as a decimal.
    return {names_found_, width > 1, fit, most_numbers, width == 1 && separator_ == ','};
  }

 private:
  /// Finds the record with the most of these names. A numeric name could be a value, so it counts
  /// only if all the other names are there too.
  void find_names(const std::vector<std::string>& names) {
    std::set<std::string> wanted;
    for (const std::string& name : names) wanted.insert(key_of(name));
    for (std::size_t index = 0; index < records_.size(); ++index) {
      std::set<std::string> found;
      for (const std::string& cell : records_[index].cells) {
        if (std::string key = key_of(cell); wanted.contains(key)) found.insert(std::move(key));
      }
      const bool is_sure = std::ranges::any_of(found, is_word) ||
                           (found.size() == wanted.size() && found.size() > 2);
      if (is_sure && std::pair(found.size(), records_[index].used_cells()) >
                         std::pair(names_found_, first().used_cells())) {
        names_found_ = found.size();
        first_ = index;
      }
    }
  }

  /// Skips title lines. A title starts with a word or a date, and is either narrower than the table
  /// or padded to its width.
  void skip_titles(const LayoutHints& hints) {
    std::map<std::size_t, std::size_t> counts;
    for (const Record& record : records_) ++counts[record.cells.size()];
    const std::size_t width = std::ranges::max_element(counts, {}, [](const auto& count) {
                                return std::pair(count.second, count.first);
                              })->first;
    for (; first_ + 1 < records_.size(); ++first_) {
      const std::vector<std::string>& cells = first().cells;
      const bool is_narrow = 2 * cells.size() <= width + 1 && cells.size() < width;
      const bool is_padded = width > 1 && first().filled() == 1 &&
                             (width > 2 || std::ranges::all_of(rest().front().cells, is_word));
      const bool is_title = is_narrow ? is_word(cells.front()) || is_date(cells.front())
                                      : is_padded && is_word(cells.front());
      if (!is_title || has_label(first(), hints)) return;
    }
  }

  char separator_;
  std::vector<Record> records_;
  std::size_t first_ = 0;
  std::size_t names_found_ = 0;
};

/// Whether the cells are 0, 1, 2 and so on, which is how pandas names columns that had no names.
bool counts_up(const Record& record) {
  const std::size_t first = record.cells.front().empty() ? 1 : 0;
  for (std::size_t index = first; index < record.used_cells(); ++index) {
    if (record.cells[index] != std::to_string(index - first)) return false;
  }
  return record.used_cells() > first + 2;
}

/// Whether the record begins with a word, and its only numbers are consecutive years.
bool lists_years(const Record& record) {
  std::vector<double> years;
  for (const std::string& cell : record.cells) {
    if (const Number number = read_number(cell)) years.push_back(number.with_point.value_or(0));
  }
  const auto skips = [](double year, double next) { return next != year + 1; };
  return years.size() > 2 && years.front() >= 1900 && years.back() <= 2100 &&
         std::ranges::adjacent_find(years, skips) == years.end() && is_word(record.cells.front());
}

/// For one cell of the first row: how many more numbers than words are below it, and whether its
/// text recurs there.
std::pair<std::int64_t, bool> below_first(const Candidate& candidate, std::size_t column) {
  const std::vector<std::string>& first = candidate.first().cells;
  std::int64_t surplus = 0;
  bool recurs = false;
  for (const Record& row : candidate.rest()) {
    if (column >= row.cells.size()) continue;
    const std::string& cell = row.cells[column];
    surplus += is_number(cell) ? 1 : is_word(cell) ? -1 : 0;
    recurs = recurs || (cell == first[column] && !cell.empty() && row.cells != first);
  }
  return {surplus, recurs};
}

/// Whether the first row is a header, when no known name shows it. A header has words above
/// numbers.
bool begins_with_header(const std::filesystem::path& file, const Candidate& candidate,
                        const LayoutHints& hints) {
  const Record& first = candidate.first();
  if (!hints.had_header && (counts_up(first) || lists_years(first))) return true;
  std::optional<std::size_t> word_above_numbers;
  bool has_value = false;
  for (std::size_t column = 0; column < first.cells.size(); ++column) {
    const std::string& cell = first.cells[column];
    const auto [surplus_of_numbers, recurs] = below_first(candidate, column);
    has_value = has_value || recurs || read_number(cell) || is_date(cell);
    if (is_word(cell) && !recurs && surplus_of_numbers > 0) word_above_numbers = column;
  }
  if (has_value && word_above_numbers) {
    fail(file,
         "line {}, column {}: {} stands above numbers, but other cells of the line look like "
         "values; pass --header {} if it is a header, or --header none",
         first.line, *word_above_numbers + 1, in_quotes(first.cells[*word_above_numbers]),
         first.line);
  }
  if (word_above_numbers) return true;
  return !has_value && hints.had_header != false && !has_label(first, hints) &&
         std::ranges::any_of(first.cells, is_word);
}

}  // namespace

Layout find_layout(const std::filesystem::path& file, std::span<const std::string> first_lines,
                   const LayoutHints& hints) {
  const auto declared = first_lines.empty() ? std::nullopt : declared_separator(first_lines[0]);
  const auto known = hints.separator ? hints.separator : declared;
  // The first separator wins a tie: commas that are as regular as semicolons are decimal commas.
  std::optional<Candidate> best;
  for (const char separator : known ? std::string(1, *known) : "\t;,|") {
    Candidate candidate(separator, first_lines, declared ? 1 : 0, hints);
    if (!best || candidate.score() > best->score()) best = std::move(candidate);
  }

  const Candidate& candidate = best.value();
  if (const std::int64_t line = hints.header_line.value_or(0);
      line > 0 && (candidate.is_empty() || candidate.first().line != line)) {
    fail(file, "--header names line {}, which is blank or past the end", line);
  }
  if (candidate.is_empty()) fail(file, "the file is empty");
  return {candidate.separator(), candidate.first().line,
          hints.header_line ? *hints.header_line > 0
                            : candidate.has_names() || begins_with_header(file, candidate, hints)};
}

}  // namespace tenure::detail::table
