#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <mutex>
#include <unordered_map>

#include <tenure/internal/table/encoder.hpp>

#include "parallel_for.hpp"
#include "reading/number_style.hpp"
#include "reading/text.hpp"

namespace tenure::detail::table {
namespace {

/// For each row, the number of selected rows before it. A last entry holds their total.
std::vector<std::int64_t> output_rows_of(const RowSet& rows) {
  std::vector<std::int64_t> output_rows(rows.size() + 1);
  for (std::size_t row = 0; row < rows.size(); ++row)
    output_rows[row + 1] = output_rows[row] + (rows[row] ? 1 : 0);
  return output_rows;
}

float as_float(const Table& table, std::int64_t row, std::size_t column, double value) {
  if (std::abs(value) <= std::numeric_limits<float>::max()) return static_cast<float>(value);
  table.fail_at(row, column, "the value is too far from those of the training rows");
}

/// Warns if a column's unit differs from that in training. A currency sign that is only added or
/// dropped needs no warning, but a percent sign changes the value.
void warn_of_other_unit(const Table& table, const NumberStyle& style, const std::string& trained) {
  const bool matters =
      trained == "%" || style.unit == "%" || (!trained.empty() && !style.unit.empty());
  const FirstCell& example = style.with_unit ? style.with_unit : style.without_unit;
  if (style.unit == trained || !matters || !example) return;
  table.note("warning: {}: {}: {} has another unit than the training rows, which had {}{}",
             text_of(table.file()), table.location_of(example.row, style.column),
             in_quotes(example.cell), trained.empty() ? "none" : in_quotes(trained),
             trained == "%" || style.unit == "%" ? "; 100% counts as 1" : "");
}

/// The decimal marks of the numeric ones among `columns`, which are at `positions` in the table.
std::vector<std::optional<DecimalMark>> decimal_marks_in(const Table& table,
                                                         const std::vector<Column>& columns,
                                                         const std::vector<std::size_t>& positions,
                                                         const MissingWords& missing,
                                                         char trained_separator,
                                                         std::optional<DecimalMark> given) {
  std::vector<NumberStyle> styles(columns.size());
  parallel_for(columns.size(), [&](std::size_t index) {
    NumberStyle& style = styles[index];
    style.column = positions[index];
    if (table.layout().separator == trained_separator) style.trained_mark = columns[index].mark;
    if (!columns[index].is_number()) return;
    table.visit(style.column, [&](std::int64_t row, std::string_view cell) {
      if (!missing.matches_in_numbers(cell)) style.add(row, cell, read_number(cell));
    });
  });
  for (std::size_t index = 0; index < columns.size(); ++index)
    warn_of_other_unit(table, styles[index], columns[index].unit);
  return resolve_decimal_marks(table, styles, given);
}

}  // namespace

// NOLINTBEGIN(misc-use-internal-linkage): Encoder::Input has members of these two types.
class LabelIndex {
 public:
  explicit LabelIndex(const std::vector<std::string>& labels) {
    for (std::int64_t index = 0; index < std::ssize(labels); ++index) {
      by_spelling_.emplace(labels[index], index);
      by_key_.emplace(label_key(labels[index]), index);
    }
  }

  /// The label's index, or -1 if the cell matches none.
  [[nodiscard]] std::int64_t find(std::string_view cell) const {
    if (const auto same = by_spelling_.find(cell); same != by_spelling_.end()) return same->second;
    const auto alike = by_key_.find(label_key(cell));
    return alike == by_key_.end() ? -1 : alike->second;
  }

 private:
  std::unordered_map<std::string_view, std::int64_t> by_spelling_;
  std::unordered_map<std::string, std::int64_t> by_key_;
};

/// Counts the cells that deserve one kind of warning, and keeps the first. Threads may share it.
class CellWarning {
 public:
  void add(std::int64_t row, std::string_view cell) {
    const std::scoped_lock lock(mutex_);
    if (count_++ == 0 || row < first_.row) first_ = {row, std::string(cell)};
  }

  void report(const Table& table, std::size_t column, const char* what) const {
    if (count_ == 0) return;
    table.note("warning: {}: {}: {} {}{}", text_of(table.file()),
               table.location_of(first_.row, column), in_quotes(first_.cell), what,
               count_ > 1 ? fmt::format(" ({} like it)", counted(count_ - 1, "more cell")) : "");
  }

 private:
  std::mutex mutex_;
  std::int64_t count_ = 0;
  FirstCell first_;
};

// NOLINTEND(misc-use-internal-linkage)

/// Encodes one column into its part of each input row.
class Encoder::Input {
 public:
  Input(const Encoder& encoder, std::size_t index, std::int64_t first, DecimalMark mark)
      : table_(encoder.table_),
        missing_(encoder.missing_),
        column_(encoder.encoding_.inputs[index]),
        position_(encoder.positions_.inputs[index]),
        first_(first),
        mark_(mark),
        labels_(column_.labels),
        scaling_(column_.width()),
        is_standardised_(!encoder.encoding_.input_scaling.empty()) {
    if (!is_standardised_) return;
    std::copy_n(encoder.encoding_.input_scaling.begin() + first, scaling_.size(), scaling_.begin());
  }

  [[nodiscard]] std::size_t position() const { return position_; }

  void write(std::int64_t row, std::string_view cell, float* inputs) {
    const auto set = [&](std::int64_t offset, double value) {
      inputs[first_ + offset] = as_float(table_, row, position_, scaling_[offset](value));
    };
    if (!column_.is_number()) {
      const std::int64_t label = labels_.find(missing_.matches_in_text(cell) ? "" : cell);
      if (label < 0) unknown_.add(row, cell);
      for (std::int64_t index = 0; index < column_.width(); ++index)
        set(index, index == label ? 1 : 0);
      return;
    }

    const std::optional<double> value = value_at(table_, row, position_, cell, mark_, missing_);
    if (!value && !column_.fill) {
      table_.fail_at(row, position_, "the value is missing, and the model has none to fill in");
    }
    if (!value && !column_.flags_missing) filled_.add(row, cell);
    set(0, value ? *value : column_.fill.value());
    if (column_.flags_missing) set(1, value ? 0 : 1);
    if (is_standardised_ && std::abs(inputs[first_]) > kFarDeviations) far_.add(row, cell);
  }

  void report_warnings() const {
    unknown_.report(table_, position_,
                    "is not a category that the model knows, and counts as none");
    filled_.report(table_, position_,
                   "is missing, as no training value was, and counts as their mean");
    far_.report(table_, position_, "is over 50 standard deviations from the training rows' mean");
  }

 private:
  static constexpr float kFarDeviations = 50;

  const Table& table_;
  const MissingWords& missing_;
  const Column& column_;
  std::size_t position_;
  std::int64_t first_;
  DecimalMark mark_;
  LabelIndex labels_;
  std::vector<Affine> scaling_;
  bool is_standardised_;
  CellWarning unknown_;
  CellWarning filled_;
  CellWarning far_;
};

Encoder::Encoder(const Table& table, const Encoding& encoding, const TableFlags& flags, Use use)
    : table_(table),
      encoding_(encoding),
      use_(use),
      missing_(encoding.missing.with(flags.missing)),
      positions_(table, encoding, flags) {
  std::vector<Column> columns = encoding.inputs;
  std::vector<std::size_t> positions = positions_.inputs;
  if (use != Use::prediction) {
    columns.push_back(encoding.target.value());
    positions.push_back(target_column());
  }
  if (use == Use::first_training) {
    for (const Column& column : columns) marks_.push_back(column.mark);
  } else {
    marks_ = decimal_marks_in(table, columns, positions, missing_, encoding.separator, flags.mark);
  }
}

std::size_t Encoder::target_column() const {
  if (positions_.target) return *positions_.target;
  fail(table_.file(), "line {}: the target {} is not among the columns; --target names another",
       table_.layout().first_line, in_quotes(encoding_.target.value().name));
}

HostMatrix Encoder::inputs(const RowSet& rows) const {
  std::deque<Input> inputs;
  std::int64_t width = 0;
  for (std::size_t index = 0; index < encoding_.inputs.size(); ++index) {
    inputs.emplace_back(*this, index, width, marks_[index].value_or(DecimalMark::point));
    width += encoding_.inputs[index].width();
  }

  const std::vector<std::int64_t> output_rows = output_rows_of(rows);
  HostMatrix matrix{output_rows.back(), width, std::vector<float>(output_rows.back() * width)};
  parallel_for(table_.blocks(), [&](std::size_t block) {
    for (Input& input : inputs) {
      table_.visit_block(block, input.position(), [&](std::int64_t row, std::string_view cell) {
        if (rows[row]) input.write(row, cell, &matrix.values[output_rows[row] * width]);
      });
    }
  });
  if (use_ != Use::first_training) std::ranges::for_each(inputs, &Input::report_warnings);
  return matrix;
}

Targets Encoder::targets(const RowSet& rows) const {
  const std::size_t position = target_column();
  const Column& column = encoding_.target.value();
  const LabelIndex classes(column.labels);
  const Affine scaling = encoding_.output_scaling.value_or(Affine{});
  Labels labels;
  std::vector<float> values;
  table_.visit(position, [&](std::int64_t row, std::string_view cell) {
    if (!rows[row]) return;
    if (column.is_number()) {
      const double value = value_at(table_, row, position, cell,
                                    marks_.back().value_or(DecimalMark::point), missing_)
                               .value();
      values.push_back(as_float(table_, row, position, scaling.inverse(value)));
      return;
    }
    labels.push_back(classes.find(cell));
    if (labels.back() >= 0) return;
    table_.fail_at(row, position, "{} is not one of the model's {} classes, such as {}",
                   in_quotes(cell), column.labels.size(), in_quotes(column.labels.front()));
  });
  if (!column.is_number()) return labels;
  return HostMatrix{std::ssize(values), 1, std::move(values)};
}

HostMatrix encode_for_prediction(const Table& table, const Encoding& encoding,
                                 const TableFlags& flags) {
  refuse_ambiguous_comma(table, encoding, flags);
  return Encoder(table, encoding, flags, Encoder::Use::prediction)
      .inputs(RowSet(table.rows(), true));
}

}  // namespace tenure::detail::table
