#include <algorithm>
#include <cmath>
#include <span>

#include "commands.hpp"
#include "output/messages.hpp"
#include "tables.hpp"
#include "training/scores.hpp"
#include "training/sources.hpp"

namespace trainer {
namespace {

using Row = std::span<const float>;
using Cells = std::vector<std::string>;

/// Formats the predictions as CSV cells.
class Answers {
 public:
  Answers(const Inference& inference, const PredictFlags& flags)
      : task_(flags.raw ? kPlainOutputs : Task::of(inference.model).value_or(kPlainOutputs)),
        outputs_(inference.model.outputs()),
        has_all_probabilities_(flags.probabilities) {
    if (flags.probabilities && (!task_.classifies || task_.loss == LossKind::mse)) {
      throw UsageError("--probabilities needs a classifier trained with cross_entropy or bce");
    }
    if (task_.classifies) classes_ = class_names(inference.model, inference.encoding);
    class_cells_.resize(classes_.size());
    std::ranges::transform(classes_, class_cells_.begin(), csv_cell);
    if (!inference.encoding) return;
    target_name_ = csv_cell(inference.encoding->target.value().name);
    scaling_ = inference.encoding->output_scaling;
    if (!flags.raw) target_ = inference.encoding->target.value();
  }

  [[nodiscard]] bool are_classes() const { return task_.classifies; }

  void add_header(Cells& cells) const {
    if (task_.classifies) {
      cells.push_back(target_name_.value_or("class"));
      if (task_.loss != LossKind::mse) cells.emplace_back("probability");
      if (!has_all_probabilities_) return;
      for (const std::string& label : classes_) cells.push_back(csv_cell("probability_" + label));
    } else if (target_name_ && outputs_ == 1 && task_.loss == LossKind::mse) {
      cells.push_back(*target_name_);
    } else {
      for (std::int64_t column = 0; column < outputs_; ++column) {
        cells.push_back(
            fmt::format("{}_{}", task_.loss == LossKind::bce ? "probability" : "output", column));
      }
    }
  }

  void add_row(Row outputs, Cells& cells) const {
    if (task_.classifies) {
      const std::int64_t label = class_of(outputs, task_.loss);
      cells.push_back(class_cells_.at(label));
      if (task_.loss == LossKind::mse) return;
      const std::vector<double> shares = probabilities_of(outputs, task_.loss);
      cells.push_back(fmt::format("{:.6g}", shares[label]));
      if (!has_all_probabilities_) return;
      for (const double share : shares) cells.push_back(fmt::format("{:.6g}", share));
      return;
    }
    const bool is_percent = target_.unit == "%";
    for (const float output : outputs) {
      const double number =
          target_.restored(number_of(scaling_ ? (*scaling_)(output) : output, task_.loss));
      const double shown = is_percent && task_.loss != LossKind::bce ? 100 * number : number;
      cells.push_back(fmt::format("{:.{}g}{}", shown, digits(), is_percent ? "%" : ""));
    }
  }

 private:
  static constexpr Task kPlainOutputs{LossKind::mse, false};

  /// The significant digits to print: 9, or 15 for a target so far from zero that 9 would not tell
  /// its values apart.
  [[nodiscard]] int digits() const {
    const double deviations_from_zero =
        scaling_ ? std::abs(scaling_->offset / scaling_->factor) : 0;
    return deviations_from_zero > 1e4 ? 15 : 9;
  }

  Task task_;
  std::int64_t outputs_;
  bool has_all_probabilities_;
  std::vector<std::string> classes_;
  Cells class_cells_;
  std::optional<std::string> target_name_;
  Column target_;
  std::optional<Affine> scaling_;
};

/// The columns that --keep names: for each, its name and then its cells.
std::vector<Cells> kept_columns(const std::optional<Table>& table, const PredictFlags& flags) {
  if (flags.kept.empty()) return {};
  if (!table) throw UsageError("--keep names the columns of a table, and the data are an array");
  std::vector<Cells> columns;
  for (const std::size_t position : columns_for(*table, flags.kept, "--keep")) {
    Cells& cells = columns.emplace_back(1, csv_cell(table->name_of(position)));
    table->visit(position, [&](std::int64_t /*row*/, std::string_view cell) {
      cells.push_back(csv_cell(cell));
    });
  }
  return columns;
}

void print_line(const Cells& cells) {
  // A line with nothing in it would be no record.
  const bool is_empty = cells.size() == 1 && cells[0].empty();
  fmt::print("{}{}\n", fmt::join(cells, ","), is_empty ? "\"\"" : "");
}

}  // namespace

void predict(const PredictFlags& flags, tenure::Device device) {
  Inference inference(flags.model, flags.source);
  const Answers answers(inference, flags);
  const auto [inputs, table] = inference.read_inputs();
  const std::vector<Cells> kept = kept_columns(table, flags);
  require_inputs_fit(inputs, inference.source.data, inference.model);
  const std::vector<float> outputs = outputs_of(inference.model, inputs, device);
  const std::int64_t width = inference.model.outputs();
  const auto bad = std::ranges::find_if(outputs, [](float x) { return !std::isfinite(x); });
  if (answers.are_classes() && bad != outputs.end()) {
    fail(inference.source.data, "row {} has no class, as the model's output for it is {}",
         (bad - outputs.begin()) / width, *bad);
  }
  const std::int64_t rows = std::ssize(outputs) / width;
  if (!kept.empty() && rows != inputs.rows()) {
    throw UsageError("--keep needs an answer for each row, which the model's View does not give");
  }

  Cells cells;
  const auto start_line = [&](std::int64_t index) {
    cells.clear();
    for (const Cells& column : kept) cells.push_back(column[index]);
  };
  start_line(0);
  answers.add_header(cells);
  if (!flags.raw) print_line(cells);
  // A record that is no row, such as a total, gets an empty answer, so that the others stay in
  // step.
  const Cells no_answer(cells.size(), flags.raw ? "nan" : "");
  std::span<const std::int64_t> skipped;
  if (table && rows == table->rows()) skipped = table->skipped_lines();
  for (std::int64_t row = 0;; ++row) {
    for (; !skipped.empty() && (row == rows || skipped[0] < table.value().line(row));
         skipped = skipped.subspan(1)) {
      print_line(no_answer);
    }
    if (row == rows) return;
    start_line(row + 1);
    answers.add_row(Row(outputs).subspan(row * width, width), cells);
    print_line(cells);
  }
}

}  // namespace trainer
