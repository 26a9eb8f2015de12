#include "second_order_plan.hpp"

#include <tenure/tensor/operations.hpp>

#include "layers/stack.hpp"

namespace tenure::detail {

SecondOrderPlan::SecondOrderPlan(DeviceModel& device_model, const PlanKey& key,
                                 std::shared_ptr<PlanFamily> family)
    : Plan(device_model, key, std::move(family)), program_(device_model.context, forward_memory()) {
  const DualMatrix inputs = allocate_dual(program_, {key.shard.rows, key.features});
  inputs_.inputs = inputs.value;
  tangent_.inputs = inputs.tangent;
  device_model.weights.declare_in(program_, Access::read);
  Recorder recorder{
      .program = program_,
      .weights = device_model.weights,
      .input_check = device_model.input_check,
      .shard = key.shard,
      .state = device_model.updater ? device_model.updater->declare_in(program_) : nullptr,
      .has_backward = true};
  trace_ =
      LayerDefinition<Stack>::record_dual(device_model.model.root, recorder, {.inputs = {inputs}});
}

SecondOrderPlan::Backward& SecondOrderPlan::backward_for(bool reaches_inputs, bool accumulates) {
  const std::pair kind{reaches_inputs, accumulates};
  if (const auto known = backwards_.find(kind); known != backwards_.end()) return known->second;

  Program program(device_model().context, backward_memory());
  program.reads_memory_of(program_);
  if (std::optional<Updater>& updater = device_model().updater) {
    updater->begin_split_backward(program, accumulates);
    if (!accumulates) {
      program.add(StreamId::main,
                  [all = program.floats_of(matrix_of(device_model().weights.gradients()))](
                      const Stream& stream) { fill(all, 0.0F, stream); });
    }
  }
  const Grid grid = trace_.outputs.matrix.grid();
  const DualMatrix gradient{program.allocate_matrix(grid), add_zeros(program, grid)};
  const BackwardPass pass{program, reaches_inputs, true};
  const DualMatrix earliest =
      pass.needs_gradient_of(trace_.outputs) ? trace_.backward(pass, gradient) : DualMatrix{};
  program.join();
  return backwards_.emplace(kind, Backward{std::move(program), {gradient.value}, earliest.tangent})
      .first->second;
}

void SecondOrderPlan::input_gradient_backward(const BatchRows& rows,
                                              const TensorIn& output_gradient,
                                              const TensorIn& gradient,
                                              const SecondOrderOptions& options) {
  Backward& back =
      backward_for(options.input_gradient.has_value(), options.mode == GradientMode::accumulate);
  program_.prepare();
  back.program.prepare();
  const bool has_optimizer = device_model().updater.has_value();
  const std::int64_t output_rows = output_gradient.shape()[0];
  inputs_.take(rows, program_, device_model(), has_optimizer);
  tangent_.take({gradient, rows.range}, program_, device_model(), has_optimizer);
  back.output_gradient.take({output_gradient, {0, output_rows, output_rows}}, back.program,
                            device_model(), has_optimizer);
  program_.run();
  back.program.run();
  if (options.input_gradient)
    cast(back.program.view_of(back.input_gradient), *options.input_gradient, stream());
  if (options.output_tangent)
    cast(program_.view_of(trace_.outputs.matrix.tangent), *options.output_tangent, stream());
}

}  // namespace tenure::detail
