#include <algorithm>
#include <map>

#include <tenure/internal/table/learn.hpp>
#include <tenure/internal/table/numbers.hpp>

#include "decisions.hpp"
#include "parallel_for.hpp"
#include "reading/text.hpp"

namespace tenure::detail::table {
namespace {

/// A struct, since a shared library would export the code of a `std::map` that holds a bare enum.
struct Request {
  ColumnKind kind;
};

/// The kinds that --ignore, --numeric and --categorical give to columns, by position.
std::map<std::size_t, Request> requested_kinds(const Table& table, const TableFlags& flags,
                                               std::optional<std::size_t> target) {
  std::map<std::size_t, Request> asked;
  const auto add = [&](const std::vector<std::string>& names, const char* flag, ColumnKind kind) {
    for (const std::size_t column : columns_for(table, names, flag)) {
      if (column != target && asked.emplace(column, Request{kind}).second) continue;
      throw FlagError(fmt::format("{}: {} is {}", flag, in_quotes(table.name_of(column)),
                                  column == target ? "the target, for which there is --task"
                                                   : "named by another flag too"));
    }
  };
  add(flags.ignored, "--ignore", ColumnKind::ignored);
  add(flags.numeric, "--numeric", ColumnKind::number);
  add(flags.categorical, "--categorical", ColumnKind::category);
  return asked;
}

Encoding empty_encoding(const Table& table, const TableFlags& flags) {
  return {.columns = used_columns(table),
          .separator = table.layout().separator,
          .has_header = table.layout().has_header,
          .missing = MissingWords().with(flags.missing)};
}

/// The standard deviation, or 1 if it is so small that it is rounding error, or that its reciprocal
/// could overflow a float.
double usable_deviation(const Moments& moments) {
  return moments.min < moments.max && moments.deviation > 1e-30 ? moments.deviation : 1;
}

class Learner {
 public:
  Learner(const Table& table, const TableFlags& flags, double validation, std::uint64_t seed)
      : table_(table),
        flags_(flags),
        missing_(MissingWords().with(flags.missing)),
        target_(column_for(table, flags.target.value(), "--target")),
        classifies_(flags.classifies ? *flags.classifies : infer_task(validation, seed)),
        labelled_(rows_with_target(table, target_, classifies_, missing_)),
        split_(labelled_, validation, seed),
        decisions_(used_columns(table)) {
    note_rows_without_target(table, target_, labelled_);
    if (classifies_) split_.keep_rare_classes(table, target_);
  }

  LearnedEncoding learn() {
    const auto asked = requested_kinds(table_, flags_, target_);
    parallel_for(decisions_.size(), [&](std::size_t column) {
      const auto found = asked.find(column);
      decide_column(column,
                    found == asked.end() ? std::nullopt : std::optional(found->second.kind));
    });
    decide_numeric_columns();

    Encoding encoding = empty_encoding(table_, flags_);
    for (std::size_t column = 0; column < decisions_.size(); ++column) {
      column == target_ ? add_target(encoding) : add_input(encoding, decisions_[column]);
    }
    report_decisions(table_, decisions_, target_);
    if (encoding.inputs.empty()) fail(table_.file(), "no column is left to learn from");
    return {std::move(encoding), std::move(split_)};
  }

 private:
  /// Whether the task is a classification. The task decides which targets are missing, and
  /// therefore the split, so this uses a provisional split.
  [[nodiscard]] bool infer_task(double validation, std::uint64_t seed) const {
    const Split draft(rows_with_target(table_, target_, true, missing_), validation, seed);
    return holds_classes(table_, ColumnProfile(table_, target_, draft.training, missing_));
  }

  void decide_column(std::size_t position, std::optional<ColumnKind> asked) {
    Decision& decision = decisions_[position];
    decision.column = {table_.name_of(position), position};
    decision.is_from_flag = asked.has_value();
    if (asked == ColumnKind::ignored) return;
    ColumnProfile& profile = decision.profile.emplace(table_, position, split_.training, missing_);
    if (position == target_) asked = classifies_ ? ColumnKind::category : ColumnKind::number;
    decision.kind = asked ? *asked : infer_kind(table_, profile);
    if (position == target_ && classifies_) require_classes(profile);
    if (decision.kind == ColumnKind::category) {
      decision.column.labels = ordered_labels(profile, asked ? kMaxCategories : kDefaultCategories);
      if (profile.missing_count > 0) decision.column.labels.emplace_back();
    } else if (profile.labels.size() > 1) {
      // Keeping every column's labels would take too much memory in a wide table.
      profile.labels = std::vector{profile.labels.front()};
    }
  }

  void require_classes(const ColumnProfile& profile) const {
    const std::string name = in_quotes(table_.name_of(target_));
    if (profile.labels.size() < 2) {
      fail(table_.file(), "the target {} is {} in every row, so there is nothing to learn", name,
           in_quotes(profile.labels.at(0).spelling));
    }
    if (profile.labels.size() > kMaxCategories) {
      fail(table_.file(),
           "the target {} has over {} different values, such as {}; that is the limit for classes",
           name, kMaxCategories, in_quotes(profile.labels.front().spelling));
    }
    if (!flags_.classifies && profile.labelled >= 20 && profile.is_mostly_distinct()) {
      fail(
          table_.file(),
          "the target {} is text that differs in most rows, such as {}; if those are classes, pass "
          "--task classification",
          name, in_quotes(profile.labels.front().spelling));
    }
  }

  void decide_numeric_columns() {
    std::vector<NumberStyle> styles;
    for (const Decision& decision : decisions_) {
      if (decision.kind == ColumnKind::number) styles.push_back(decision.profile.value().style);
    }
    const auto marks = resolve_decimal_marks(table_, styles, flags_.mark);
    const auto is_used = [](const Decision& decision) { return decision.is_used(); };
    const bool has_several_inputs = std::ranges::count_if(decisions_, is_used) > 2;
    parallel_for(styles.size(), [&](std::size_t index) {
      const std::size_t position = styles[index].column;
      Decision& decision = decisions_[position];
      const Moments& moments = decision.moments.emplace(
          table_, position, split_.training, marks[index].value_or(DecimalMark::point), missing_);
      decision.column.mark = marks[index];
      decision.column.unit = styles[index].unit;
      if (position == target_) return;
      decision.column.fill = moments.mean;
      decision.column.flags_missing = moments.missing_count > 0;
      if (!decision.is_from_flag && has_several_inputs &&
          is_row_identifier(table_, decision.profile.value(), moments)) {
        decision.kind = ColumnKind::identifier;
      }
    });
  }

  void add_input(Encoding& encoding, const Decision& decision) const {
    if (!decision.is_used()) return;
    const Column& column = encoding.inputs.emplace_back(decision.column);
    std::ignore = table_.find(column.name);  // Throws if two columns have this name.
    const std::size_t first = encoding.input_scaling.size();
    encoding.input_scaling.resize(first + column.width());
    if (const auto& moments = decision.moments) {
      encoding.input_scaling[first] = {moments->mean, 1 / usable_deviation(*moments)};
    }
  }

  void add_target(Encoding& encoding) const {
    const Decision& decision = decisions_[target_];
    encoding.target = decision.column;
    std::ignore = table_.find(decision.column.name);
    if (const auto& moments = decision.moments) {
      encoding.output_scaling = {0, usable_deviation(*moments), moments->mean};
    }
  }

  const Table& table_;
  const TableFlags& flags_;
  MissingWords missing_;
  std::size_t target_;
  bool classifies_;
  RowSet labelled_;
  Split split_;
  std::vector<Decision> decisions_;
};

}  // namespace

LearnedEncoding learn_encoding(const Table& table, const TableFlags& flags, double validation,
                               std::uint64_t seed) {
  return Learner(table, flags, validation, seed).learn();
}

Encoding plain_encoding(const Table& table, const TableFlags& flags, std::int64_t inputs,
                        std::int64_t classes) {
  Encoding encoding = empty_encoding(table, flags);
  std::set<std::size_t> others = columns_for(table, flags.ignored, "--ignore");
  if (flags.target) {
    const std::size_t position = column_for(table, *flags.target, "--target");
    Column& target = encoding.target.emplace(Column{table.name_of(position), position});
    for (std::int64_t label = 0; label < classes; ++label)
      target.labels.push_back(std::to_string(label));
    others.insert(position);
  }
  for (std::size_t position = 0; position < encoding.columns; ++position) {
    if (!others.contains(position)) encoding.inputs.push_back({table.name_of(position), position});
  }
  if (encoding.width() != inputs) {
    fail(table.file(),
         "the rows have {} features but the model takes {}; it was not trained on a table, so each "
         "column is an input unless --ignore names it",
         encoding.width(), inputs);
  }
  return encoding;
}

void require_flags_agree(const Table& table, const TableFlags& flags, const Encoding& encoding) {
  const auto refuse = [](const std::string& what) {
    throw FlagError(what + " differs from the model, whose handling of its columns cannot change");
  };
  const ColumnMap positions(table, encoding, flags);
  for (const auto& [position, request] : requested_kinds(table, flags, positions.target)) {
    const auto index = std::ranges::find(positions.inputs, position) - positions.inputs.begin();
    const ColumnKind own = index == std::ssize(positions.inputs) ? ColumnKind::ignored
                           : encoding.inputs[index].is_number()  ? ColumnKind::number
                                                                 : ColumnKind::category;
    if (own != request.kind) refuse("the flag for " + in_quotes(table.name_of(position)));
  }
  if (flags.classifies && encoding.target && *flags.classifies == encoding.target->is_number()) {
    refuse("the task");
  }
}

}  // namespace tenure::detail::table
