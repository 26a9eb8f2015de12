#include "narrow_plan.hpp"

#include <tenure/tensor/operations.hpp>

namespace tenure::detail {
namespace {

/// Calls `write(place)` under a lease. If `out` may overlap what the kernel reads, the place is
/// another, which is then copied.
template <class Write>
void write_apart_from(const TensorIn& in, const TensorOut& out, const ExecutionContext& context,
                      const Write& write) {
  const auto write_to = [&](const TensorOut& place) {
    const TensorLeases leases("Session", context.stream, place);
    write(global_rows_of(place));
  };
  if (!may_overlap(in, out)) return write_to(out);
  Tensor<float> apart(context.pool, out.shape(), context.stream);
  write_to(apart);
  cast(apart, out, context.stream);
}

}  // namespace

NarrowPlan::NarrowPlan(DeviceModel& device_model, const PlanKey& key,
                       std::shared_ptr<PlanFamily> family)
    : Plan(device_model, key, std::move(family)),
      program_(device_model.context.without_graphs(), forward_memory()) {
  if (key.purpose == Purpose::step) {
    add_step();
    return;
  }
  device_model.weights.declare_in(program_, Access::read);
  NarrowPass pass{{NarrowJob::forward, key.input_type}, key.shard};
  if (key.purpose == Purpose::input_gradient) {
    pass.variant.job = NarrowJob::backward;
    pass.variant.reaches_inputs = true;
  } else if (key.purpose == Purpose::split) {
    pass.variant.trains = pass.variant.copies_inputs = true;
    pass.state = device_model.updater.value().declare_in(program_);
    allocate_inputs();
  }
  arguments_ = add_narrow_pass(program_, device_model, pass);
  arguments_->input_copy = global_rows_of(staged_.inputs);
}

void NarrowPlan::allocate_inputs() {
  staged_.inputs = program_.allocate_matrix({key().shard.rows, key().features},
                                            narrow_input_type(device_model().model));
}

void NarrowPlan::add_step() {
  DeviceModel& model = device_model();
  Updater& updater = model.updater.value();
  const Shard& shard = key().shard;
  NarrowPass pass{{.job = NarrowJob::step,
                   .input_type = key().input_type,
                   .trains = true,
                   .has_labels = key().has_labels,
                   .has_weights = key().has_weights},
                  shard,
                  updater.declare_in(program_)};
  RowWeights weights;
  if (key().has_weights) {
    const bool is_softmax = model.objective_traits.is_softmax;
    allocate_inputs();
    pass.variant.input_type = staged_.inputs.type;
    pass.variant.has_labels = key().has_labels && is_softmax;
    staged_.allocate_targets(program_, model, key(), shard.rows, pass.variant.has_labels);
    weights = add_row_weights(program_, staged_.targets.weights, is_softmax, shard.counts, true);
  }

  pass.mean_loss = program_.allocate<float>({1}).get();
  const BatchLoss loss{pass.mean_loss, shard.counts ? shard.rows : 0, true};
  const auto add_kernels = [&] { arguments_ = add_narrow_pass(program_, model, pass); };
  if (updater.needs_only_loss(program_)) {
    pass.finalize = updater.declare_all_in(program_, loss);
    pass.updates_tables = updater.has_packed_rules();
    add_kernels();
    updater.add_updates(program_, !pass.updates_tables);
  } else {
    updater.add_step(program_, loss, add_kernels);
  }
  arguments_->loss = fused_loss(model.objective, shard.rows, model.outputs).value();
  arguments_->row_weights = global_rows_of(weights.column);
  arguments_->weight_totals = reinterpret_cast<const double*>(weights.totals);
  if (model.class_weights) arguments_->class_weights = model.class_weights->get();
}

void NarrowPlan::run_on(const BatchRows& rows) {
  const LeasedBatch batch(device_model(), rows);
  arguments_->order = batch.source.order;
  arguments_->inputs = global_rows_of(rows.inputs);
  if (rows.targets != nullptr) {
    arguments_->targets = global_rows_of(*rows.targets);
    arguments_->has_int64_labels = batch.source.labels.is_int64;
    arguments_->bad_label = batch.source.bad_label;
  }
  program_.run();
}

void NarrowPlan::run(const BatchRows& rows) {
  if (!key().has_weights) {
    run_on(rows);
    return;
  }
  program_.prepare();
  staged_.take(rows, program_, device_model(), true);
  const std::int64_t count = key().shard.rows;
  run_on({program_.view_of(staged_.inputs), {0, count, count}, &staged_.target_view.value()});
}

void NarrowPlan::forward(const BatchRows& rows, const TensorOut& outputs) {
  const auto write = [&](const GlobalRows& place) {
    arguments_->outputs = place;
    run_on(rows);
  };
  if (trains()) {
    write_apart_from(rows.inputs, outputs, program_.context(), write);
    return;
  }
  // The outputs are apart from the inputs, or the same, and a warp reads its rows before it writes.
  const TensorLeases leases("Session", stream(), outputs);
  write(global_rows_of(outputs));
}

NarrowPlan::Backward& NarrowPlan::backward_for(bool reaches_inputs, bool accumulates) {
  const std::pair kind{reaches_inputs, accumulates};
  if (const auto known = backwards_.find(kind); known != backwards_.end()) return known->second;

  Program program(program_.context(), backward_memory());
  program.reads_memory_of(program_);
  const NarrowPass pass{{.job = NarrowJob::backward,
                         .input_type = staged_.inputs.type,
                         .trains = true,
                         .reaches_inputs = reaches_inputs},
                        key().shard,
                        device_model().updater.value().begin_split_backward(program, accumulates),
                        arguments_->random_key,
                        accumulates};
  auto arguments = add_narrow_pass(program, device_model(), pass);
  arguments->inputs = global_rows_of(staged_.inputs);
  return backwards_.emplace(kind, Backward{std::move(program), std::move(arguments)}).first->second;
}

void NarrowPlan::backward(const TensorIn& gradient, const BackwardOptions& options) {
  Backward& own =
      backward_for(options.input_gradient.has_value(), options.mode == GradientMode::accumulate);
  const auto write = [&](const GlobalRows& place) {
    TensorLeases leases("Session", stream());
    leases.read(gradient);
    own.arguments->output_gradient = global_rows_of(gradient);
    own.arguments->input_gradient = place;
    own.program.run();
  };
  if (options.input_gradient) {
    write_apart_from(gradient, *options.input_gradient, program_.context(), write);
  } else {
    write({});
  }
}

void NarrowPlan::input_gradient(const BatchRows& rows, const TensorIn& gradient,
                                const TensorOut& result) {
  const TensorLeases leases("Session", stream(), result, gradient);
  arguments_->output_gradient = global_rows_of(gradient);
  arguments_->input_gradient = global_rows_of(result);
  run_on(rows);
}

}  // namespace tenure::detail
