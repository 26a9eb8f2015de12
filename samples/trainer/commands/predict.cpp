#include <algorithm>
#include <cmath>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "commands.hpp"
#include "output/messages.hpp"
#include "output/report.hpp"
#include "tables.hpp"
#include "training/scores.hpp"
#include "training/sources.hpp"

namespace trainer {
namespace {

using Row = std::span<const float>;

/// Prints the predictions as CSV.
class PredictionPrinter {
 public:
  PredictionPrinter(const Inference& inference, bool is_raw)
      : task_(is_raw ? kPlainOutputs : Task::of(inference.model).value_or(kPlainOutputs)),
        outputs_(inference.model.outputs()) {
    if (task_.classifies) classes_ = class_names(inference.model, inference.encoding);
    std::ranges::transform(classes_, classes_.begin(), csv_cell);
    if (!inference.encoding) return;
    target_ = csv_cell(inference.encoding->target.value().name);
    scaling_ = inference.encoding->output_scaling;
    is_percent_ = !is_raw && inference.encoding->target.value().unit == "%";
  }

  [[nodiscard]] bool are_classes() const { return task_.classifies; }

  void print_header() const {
    if (task_.classifies) {
      fmt::print("{}{}\n", target_.value_or("class"),
                 task_.loss == LossKind::mse ? "" : ",probability");
    } else if (target_ && outputs_ == 1 && task_.loss == LossKind::mse) {
      fmt::print("{}\n", *target_);
    } else {
      for (std::int64_t column = 0; column < outputs_; ++column) {
        fmt::print("{}_{}{}", task_.loss == LossKind::bce ? "probability" : "output", column,
                   column + 1 < outputs_ ? ',' : '\n');
      }
    }
  }

  void print_row(Row outputs) const {
    if (task_.classifies) {
      fmt::print("{}", classes_.at(class_of(outputs, task_.loss)));
      if (const auto probability = probability_of(outputs, task_.loss)) {
        fmt::print(",{:.6g}", *probability);
      }
      fmt::print("\n");
      return;
    }
    for (std::size_t column = 0; column < outputs.size(); ++column) {
      const double output = scaling_ ? (*scaling_)(outputs[column]) : outputs[column];
      const double number = number_of(output, task_.loss);
      const double shown = is_percent_ && task_.loss != LossKind::bce ? 100 * number : number;
      fmt::print("{:.{}g}{}{}", shown, digits(), is_percent_ ? "%" : "",
                 column + 1 < outputs.size() ? ',' : '\n');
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
  std::vector<std::string> classes_;
  std::optional<std::string> target_;
  std::optional<Affine> scaling_;
  bool is_percent_ = false;
};

}  // namespace

void predict(const PredictFlags& flags, tenure::Device device) {
  Inference inference(flags.model, flags.source);
  const tenure::HostMatrix inputs = inference.read_inputs();
  require_inputs_fit(inputs, inference.source.data, inference.model);
  const std::vector<float> outputs = outputs_of(inference.model, inputs, device);
  const std::int64_t width = inference.model.outputs();

  const PredictionPrinter printer(inference, flags.raw);
  const auto bad = std::ranges::find_if(outputs, [](float x) { return !std::isfinite(x); });
  if (printer.are_classes() && bad != outputs.end()) {
    fail(inference.source.data, "row {} has no class, as the model's output for it is {}",
         (bad - outputs.begin()) / width, *bad);
  }
  if (!flags.raw) printer.print_header();
  for (std::int64_t row = 0; row < std::ssize(outputs) / width; ++row) {
    printer.print_row(Row(outputs).subspan(row * width, width));
  }
}

}  // namespace trainer
