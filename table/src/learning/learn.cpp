#include <algorithm>
#include <map>

#include <tenure/internal/table/learn.hpp>
#include <tenure/internal/table/numbers.hpp>

#include "decisions.hpp"
#include "in_parallel.hpp"
#include "reading/text.hpp"

namespace tenure::detail::table {
namespace {

/// What the flags say of single columns.
std::map<std::size_t, Verdict> asked_verdicts(const Table& table, const TableFlags& flags,
                                              std::optional<std::size_t> target) {
  std::map<std::size_t, Verdict> asked;
  const auto add = [&](const std::vector<std::string>& names, const char* flag, Verdict verdict) {
    for (const std::size_t column : columns_for(table, names, flag)) {
      if (column != target && asked.emplace(column, verdict).second) continue;
      throw FlagError(fmt::format("{}: {} is {}", flag, in_quotes(table.name_of(column)),
                                  column == target ? "the target, for which there is --task"
                                                   : "named by another flag too"));
    }
  };
  add(flags.ignored, "--ignore", Verdict::ignored);
  add(flags.numeric, "--numeric", Verdict::number);
  add(flags.categorical, "--categorical", Verdict::category);
  return asked;
}

Encoding empty_encoding(const Table& table, const TableFlags& flags) {
  return {.columns = real_columns(table),
          .separator = table.layout().separator,
          .has_header = table.layout().has_header,
          .missing = MissingWords().with(flags.missing)};
}

/// What is left of a deviation this small would be rounding error, or overflow a float's factor.
double usable_deviation(const Moments& moments) {
  return moments.least < moments.most && moments.deviation > 1e-30 ? moments.deviation : 1;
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
        decisions_(real_columns(table)) {
    note_rows_without_target(table, target_, labelled_);
    if (classifies_) split_.keep_rare_classes(table, target_);
  }

  Lesson learn() {
    const auto asked = asked_verdicts(table_, flags_, target_);
    in_parallel(decisions_.size(), [&](std::size_t column) {
      const auto found = asked.find(column);
      look_at(column, found == asked.end() ? std::nullopt : std::optional(found->second));
    });
    settle_numbers();

    Encoding encoding = empty_encoding(table_, flags_);
    for (std::size_t column = 0; column < decisions_.size(); ++column) {
      column == target_ ? add_target(encoding) : add_input(encoding, decisions_[column]);
    }
    tell_decisions(table_, decisions_, target_);
    if (encoding.inputs.empty()) fail(table_.file(), "no column is left to learn from");
    return {std::move(encoding), std::move(split_)};
  }

 private:
  /// The task decides what counts as a missing target, and so the split. This one is a draft.
  [[nodiscard]] bool infer_task(double validation, std::uint64_t seed) const {
    const Split draft(rows_with_target(table_, target_, true, missing_), validation, seed);
    return holds_classes(table_, Survey(table_, target_, draft.training, missing_));
  }

  void look_at(std::size_t position, std::optional<Verdict> asked) {
    Decision& decision = decisions_[position];
    decision.column = {table_.name_of(position), position};
    decision.was_asked = asked.has_value();
    if (asked == Verdict::ignored) return;
    Survey& survey = decision.survey.emplace(table_, position, split_.training, missing_);
    if (position == target_) asked = classifies_ ? Verdict::category : Verdict::number;
    decision.verdict = asked ? *asked : verdict_on(table_, survey);
    if (position == target_ && classifies_) require_classes(survey);
    if (decision.verdict == Verdict::category) {
      decision.column.labels = ordered_labels(survey, asked ? kMaxCategories : kUsualCategories);
      if (survey.blanks > 0) decision.column.labels.emplace_back();
    } else if (survey.labels.size() > 1) {
      survey.labels =
          std::vector{survey.labels.front()};  // A wide table has no room for all of them.
    }
  }

  void require_classes(const Survey& survey) const {
    const std::string name = in_quotes(table_.name_of(target_));
    if (survey.labels.size() < 2) {
      fail(table_.file(), "the target {} is {} in every row, so there is nothing to learn", name,
           in_quotes(survey.labels.at(0).spelling));
    }
    if (survey.labels.size() > kMaxCategories) {
      fail(table_.file(),
           "the target {} has over {} different values, such as {}; that is the limit for classes",
           name, kMaxCategories, in_quotes(survey.labels.front().spelling));
    }
    if (!flags_.classifies && survey.labelled >= 20 && survey.is_mostly_distinct()) {
      fail(
          table_.file(),
          "the target {} is text that differs in most rows, such as {}; if those are classes, pass "
          "--task classification",
          name, in_quotes(survey.labels.front().spelling));
    }
  }

  void settle_numbers() {
    std::vector<NumberStyle> styles;
    for (const Decision& decision : decisions_) {
      if (decision.verdict == Verdict::number) styles.push_back(decision.survey.value().style);
    }
    const auto marks = settle_marks(table_, styles, flags_.mark);
    const auto is_used = [](const Decision& decision) { return decision.is_used(); };
    const bool has_several_inputs = std::ranges::count_if(decisions_, is_used) > 2;
    in_parallel(styles.size(), [&](std::size_t index) {
      const std::size_t position = styles[index].column;
      Decision& decision = decisions_[position];
      const Moments& moments = decision.moments.emplace(
          table_, position, split_.training, marks[index].value_or(DecimalMark::point), missing_);
      decision.column.mark = marks[index];
      decision.column.unit = styles[index].unit;
      if (position == target_) return;
      decision.column.fill = moments.mean;
      decision.column.flags_missing = moments.blanks > 0;
      if (!decision.was_asked && has_several_inputs &&
          numbers_its_rows(table_, decision.survey.value(), moments)) {
        decision.verdict = Verdict::identifier;
      }
    });
  }

  void add_input(Encoding& encoding, const Decision& decision) const {
    if (!decision.is_used()) return;
    const Column& column = encoding.inputs.emplace_back(decision.column);
    std::ignore = table_.find(column.name);  // It must be the only one of its name.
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

Lesson learn_encoding(const Table& table, const TableFlags& flags, double validation,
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
  const Places places(table, encoding, flags);
  for (const auto& [position, verdict] : asked_verdicts(table, flags, places.target)) {
    const auto index = std::ranges::find(places.inputs, position) - places.inputs.begin();
    const Verdict own = index == std::ssize(places.inputs)   ? Verdict::ignored
                        : encoding.inputs[index].is_number() ? Verdict::number
                                                             : Verdict::category;
    if (own != verdict) refuse("the flag for " + in_quotes(table.name_of(position)));
  }
  if (flags.classifies && encoding.target && *flags.classifies == encoding.target->is_number()) {
    refuse("the task");
  }
}

}  // namespace tenure::detail::table
