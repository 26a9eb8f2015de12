#include "objective.hpp"

#include "objectives/all.hpp"
#include "runtime/add_column_sums.hpp"
#include "weighted_mean.hpp"

namespace tenure::detail {

namespace {

void add_weighted_mean(const LossOperands& operands, const Matrix& terms, bool is_softmax) {
  Program& program = operands.program;
  WeightRowsKernel kernel{
      .terms = terms, .gradient = operands.gradient, .bad_input = operands.bad_input};
  if (operands.targets.weights) {
    const RowWeights weights =
        add_row_weights(program, operands.targets.weights, is_softmax, operands.counts,
                        static_cast<bool>(operands.gradient));
    kernel.weights = weights.column;
    kernel.totals = weights.totals;
  }
  program.add_kernel(kernel);
  add_sum_of_terms(program, program.floats_of(terms, terms.columns == 1 ? 1 : 2),
                   operands.workspace, operands.mean);
}

}  // namespace

Description describe(const Objective& objective) {
  return with_objective_definition(
      objective, [](auto definition, const auto& own) { return definition.describe(own); });
}

ObjectiveTraits traits_of(const Objective& objective, std::int64_t outputs) {
  return with_objective_definition(
      objective, [&](auto definition, const auto& own) { return definition.traits(own, outputs); });
}

std::optional<FusedLoss> fused_loss(const Objective& objective, std::int64_t rows,
                                    std::int64_t outputs) {
  auto loss = with_objective_definition(
      objective, [&](auto definition, const auto& own) { return definition.fused(own, outputs); });
  if (!loss) return std::nullopt;
  const auto terms = static_cast<double>(traits_of(objective, outputs).terms_per_row);
  loss->kind = static_cast<int>(objective.index());
  loss->scale = static_cast<float>(1 / (static_cast<double>(rows) * terms));
  return loss;
}

FormulaName formula_name(const Objective& objective) {
  return with_objective_definition(
      objective, [](auto definition, const auto& /*own*/) { return definition.kFormulaName; });
}

RowWeights add_row_weights(Program& program, const Matrix& staged, bool is_softmax, bool counts,
                           bool trains) {
  const TensorView<double> totals = program.allocate<double>({2});
  const TotalWeightJob job{staged.some_columns(1, 1), counts,
                           reinterpret_cast<Sums*>(totals.get())};
  add_column_sums(program, job.weights.grid(), job);
  if (trains && program.has_ranks()) program.add_all_reduce(totals);
  return {is_softmax ? staged.some_columns(0, 1) : job.weights, job.totals};
}

void add_sum_of_terms(Program& program, const TensorView<float>& terms, LossWorkspace& workspace,
                      const TensorView<float>& total) {
  program.add(StreamId::main, [terms, &workspace, total](const Stream& stream) {
    sum(terms, workspace, stream, {.loss = total});
  });
}

void add_loss(const Objective& objective, const LossOperands& operands) {
  with_objective_definition(objective, [&](auto definition, const auto& own) {
    if (!operands.targets.weights && definition.add_mean(own, operands)) return;
    const ObjectiveTraits traits = definition.traits(own, operands.outputs.columns);
    const Matrix terms =
        operands.program.allocate_matrix({operands.outputs.rows, traits.terms_per_row});
    definition.add_terms(own, operands, terms);
    add_weighted_mean(operands, terms, traits.is_softmax);
  });
}

}  // namespace tenure::detail
