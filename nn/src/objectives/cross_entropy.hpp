#pragma once

#include <tenure/internal/label_smoothing.hpp>
#include <tenure/loss.hpp>

#include "definition.hpp"

namespace tenure::detail {

template <>
struct ObjectiveDefinition<CrossEntropy> {
  /// The fused kernels have code of their own for it.
  using Formula = void;
  static constexpr FormulaName kFormulaName{"Softmax"};

  static Description describe(const CrossEntropy& objective) {
    require_label_smoothing("Session", objective.label_smoothing);
    return {"CrossEntropy", {objective.label_smoothing}};
  }

  static ObjectiveTraits traits(const CrossEntropy& /*objective*/, std::int64_t outputs) {
    return {.target_width = outputs, .terms_per_row = 1, .is_softmax = true};
  }

  static bool add_mean(const CrossEntropy& objective, const LossOperands& operands) {
    add(objective, operands, Reduction::mean, operands.mean);
    return true;
  }

  static void add_terms(const CrossEntropy& objective, const LossOperands& operands,
                        const Matrix& terms) {
    add(objective, operands, Reduction::none, operands.program.floats_of(terms, 1));
  }

  static std::optional<FusedLoss> fused(const CrossEntropy& objective, std::int64_t outputs) {
    const auto smoothing = static_cast<float>(objective.label_smoothing);
    return FusedLoss{.kept = 1 - smoothing, .spread = smoothing / static_cast<float>(outputs)};
  }

 private:
  static void add(const CrossEntropy& objective, const LossOperands& operands, Reduction reduction,
                  const TensorOut& result) {
    const CrossEntropyOptions options{
        .reduction = reduction,
        .label_smoothing = operands.gradient ? objective.label_smoothing : 0,
        .class_weights = operands.class_weights};
    Program& program = operands.program;
    const StagedTargets& staged = operands.targets;
    const TensorIn targets =
        staged.labels != nullptr
            ? TensorIn(TensorView(program.context().stream.device(), staged.labels, {staged.count}))
            : TensorIn(program.floats_of(staged.rows));
    const auto gradient =
        operands.gradient ? std::optional(program.floats_of(operands.gradient)) : std::nullopt;
    program.add(StreamId::main, [=, outputs = program.floats_of(operands.outputs),
                                 &workspace = operands.workspace](const Stream& stream) {
      if (gradient) {
        cross_entropy_with_gradient(outputs, targets, *gradient, workspace, stream, options,
                                    {result});
      } else {
        cross_entropy(outputs, targets, workspace, stream, options, {result});
      }
    });
  }
};

}  // namespace tenure::detail
