#include "plan.hpp"

#include <algorithm>

#include <tenure/internal/operands.hpp>
#include <tenure/internal/real.hpp>
#include <tenure/tensor/operations.hpp>

#include "layers/stack.hpp"

namespace tenure::detail {
namespace {

constexpr const char* kSession = "Session";

}  // namespace

Plan::Plan(DeviceModel& device_model, const PlanKey& key)
    : device_model_(device_model), key_(key), program_(device_model.context) {
  const bool may_fuse =
      key.purpose == Purpose::predict || (key.purpose == Purpose::step && !key.has_weights);
  if (const auto choice =
          may_fuse ? choose_fused(device_model, key.shard.rows, trains()) : std::nullopt) {
    fused_.emplace(device_model, *choice, trains(), key.shard.counts);
    if (key.input_type == DType::float32) return;
    inputs_ = program_.allocate_matrix({key.shard.rows, key.features});
    if (trains()) allocate_targets(key.shard.rows, key.has_labels);
    return;
  }
  add_forward();
  if (key.purpose == Purpose::evaluate) add_evaluation();
  if (key.purpose == Purpose::step) add_training();
}

void Plan::add_forward() {
  using Root = LayerDefinition<Stack>;
  const Stack& root = device_model_.model.root;
  inputs_ =
      program_.allocate_matrix({key_.shard.rows, key_.features},
                               Root::input_type(root, {DType::float32, program_.operand_type()}));
  if (key_.purpose != Purpose::step) device_model_.weights.declare_in(program_, Access::read);
  if (trains()) state_ = device_model_.updater.value().declare_in(program_);
  Recorder recorder{.program = program_,
                    .weights = device_model_.weights,
                    .input_check = device_model_.input_check,
                    .shard = key_.shard,
                    .state = state_,
                    .has_backward = trains() || key_.purpose == Purpose::input_gradient,
                    .may_hide_nan = key_.purpose == Purpose::step};
  trace_ = Root::record(root, recorder, {.inputs = {inputs_}});
}

void Plan::allocate_targets(std::int64_t rows, bool keeps_labels) {
  staged_.count = rows;
  if (keeps_labels) {
    auto labels = program_.allocate<std::int64_t>({rows});
    staged_.labels = labels.get();
    targets_ = labels;
  } else {
    staged_.rows = program_.allocate_matrix({rows, device_model_.objective_traits.target_width});
    targets_ = program_.view_of(staged_.rows);
  }
  if (key_.has_weights) staged_.weights = program_.allocate_matrix({rows, 2});
}

void Plan::add_loss_of_outputs(const Matrix& gradient) {
  const Matrix& outputs = trace_.outputs.matrix;
  allocate_targets(outputs.rows, key_.has_labels && device_model_.objective_traits.is_softmax);
  add_loss(device_model_.objective,
           {.program = program_,
            .workspace = device_model_.workspace,
            .outputs = outputs,
            .targets = staged_,
            .class_weights = device_model_.class_weights,
            .gradient = gradient,
            .mean = loss_.emplace(program_.allocate<float>({1})),
            .counts = key_.shard.counts,
            .bad_input = state_ != nullptr ? &state_->bad_input : nullptr});
}

void Plan::add_evaluation() {
  add_loss_of_outputs({});
  const auto& hits = hits_.emplace(program_.allocate<std::uint8_t>({staged_.count}));
  program_.add_kernel(ScoreKernel{trace_.outputs.matrix, device_model_.objective_traits.threshold,
                                  staged_, hits.get()});
}

void Plan::add_training() {
  const Matrix gradient = program_.allocate_matrix(trace_.outputs.matrix.grid());
  add_loss_of_outputs(gradient);
  const std::int64_t rows = key_.shard.counts ? gradient.rows : 0;
  device_model_.updater.value().add_step(program_, {loss_.value().get(), rows}, [&] {
    trace_.backward({.program = program_, .weight = static_cast<double>(rows)}, gradient);
  });
}

Plan::Backward& Plan::backward_for(bool reaches_inputs, bool accumulates) {
  const std::pair key{reaches_inputs, accumulates};
  if (const auto known = backwards_.find(key); known != backwards_.end()) return known->second;

  Program program(device_model_.context);
  program.reads_memory_of(program_);
  if (trains()) {
    program.uses(region_of(device_model_.weights.gradients()), Access::write);
    program.add_kernel(
        PrepareGradientsKernel{
            device_model_.updater.value().declare_in(program),
            accumulates ? matrix_of(device_model_.weights.gradients()) : Matrix{}},
        accumulates ? StreamId::main : StreamId::side);
  }
  const Matrix gradient = program.allocate_matrix(trace_.outputs.matrix.grid());
  const Matrix earliest = trace_.backward({program, reaches_inputs, accumulates}, gradient);
  program.join();
  return backwards_.emplace(key, Backward{std::move(program), gradient, earliest}).first->second;
}

template <class Queue>
void Plan::with_source(const BatchRows& rows, const Queue& queue) {
  const Stream& stream = device_model_.context.stream;
  BatchSource source{.order = RowOrder(rows.range),
                     .inputs = strided_rows_of(rows.inputs, false),
                     .classes = device_model_.classes};
  TensorLeases leases(kSession, stream);
  leases.read(rows.inputs);
  if (rows.targets == nullptr) {
    queue(source);
    return;
  }

  if (is_index(rows.targets->dtype())) {
    source.labels = indices_of(*rows.targets);
  } else {
    source.targets = strided_rows_of(*rows.targets, false);
  }
  leases.read(*rows.targets);
  const auto bad_label = state_of(device_model_.workspace).use_on(stream);
  source.bad_label = bad_label.data();
  queue(source);
}

void Plan::stage(const BatchRows& rows, const TensorOut& destination) {
  const Stream& stream = device_model_.context.stream;
  TensorLeases leases(kSession, stream, destination);
  StageOperands operands{.inputs = matrix_of(destination), .targets = staged_};
  if (targets_) leases.add(region_of(*targets_), Access::write);
  if (staged_.weights) leases.write(program_.view_of(staged_.weights));
  if (device_model_.class_weights) operands.class_weights = device_model_.class_weights->get();
  if (rows.weights != nullptr) {
    leases.read(*rows.weights);
    operands.row_weights = strided_rows_of(*rows.weights, false).row<const float>(0);
  }
  std::optional<Guard<StepState>> state;
  if (trains())
    operands.bad_input =
        &state.emplace(device_model_.updater.value().use_on(stream)).data()->bad_input;
  with_source(rows, [&](const BatchSource& source) {
    operands.source = source;
    launch(StageKernel{operands, rows.inputs.dtype()}, stream);
  });
}

void Plan::run_fused(const BatchRows& rows, const StridedRows& outputs) {
  const auto run = [&](const BatchSource& source) { fused_.value().run(source, outputs); };
  if (!inputs_) {
    with_source(rows, run);
    return;
  }
  const TensorOut& floats = program_.view_of(inputs_);
  stage(rows, floats);
  with_source({floats, {0, inputs_.rows, inputs_.rows}, targets_ ? &*targets_ : nullptr}, run);
}

void Plan::run(const BatchRows& rows) {
  if (fused_) {
    run_fused(rows);
    return;
  }
  program_.prepare();
  stage(rows, program_.view_of(inputs_));
  program_.run();
}

void Plan::predict(const BatchRows& rows, const TensorOut& outputs) {
  const Stream& stream = device_model_.context.stream;
  if (!fused_) {
    run(rows);
    cast(this->outputs(), outputs, stream);
    return;
  }
  const TensorLeases leases(kSession, stream, outputs);
  run_fused(rows, strided_rows_of(outputs, false));
}

void Plan::run_backward(const TensorIn& gradient, const BackwardOptions& options) {
  auto& [program, staged, input_gradient] =
      backward_for(options.input_gradient.has_value(), options.mode == GradientMode::accumulate);
  program.prepare();
  stage({gradient, {0, staged.rows, staged.rows}}, program.view_of(staged));
  program.run();
  if (options.input_gradient) {
    cast(program.view_of(input_gradient), *options.input_gradient, device_model_.context.stream);
  }
}

void Plan::add_score_to(BatchScore& score) const {
  const std::vector<std::uint8_t> hits = hits_.value().read_to_vec();
  const std::vector<float> weights =
      staged_.weights
          ? TensorView<const float>::checked(program_.view_of(staged_.weights)).read_to_vec()
          : std::vector<float>();
  double loss_weight = 0;
  for (std::size_t row = 0; row < hits.size(); ++row) {
    const double weight = weights.empty() ? 1 : weights[2 * row];
    score.correct_sum += hits[row] * weight;
    score.row_weight += weight;
    loss_weight += weights.empty() ? 1 : weights[(2 * row) + 1];
  }
  score.loss_sum += weighted<double>(loss_weight, loss_.value().read_to_vec().front());
  score.loss_weight += loss_weight;
}

const std::shared_ptr<Plan>& PlanCache::find_or_make(DeviceModel& device_model,
                                                     const PlanKey& key) {
  const auto is_free = [](const std::shared_ptr<Plan>& plan) { return plan.use_count() == 1; };
  const auto known = std::ranges::find_if(plans_, [&](const std::shared_ptr<Plan>& plan) {
    return plan->key() == key && is_free(plan);
  });
  if (known != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, known);
    return plans_.front();
  }
  // Plans that are held do not count, so a step of many passes finds them all again.
  std::size_t free_plans = 0;
  plans_.remove_if([&](const std::shared_ptr<Plan>& plan) {
    return is_free(plan) && ++free_plans >= kCapacity;
  });
  return plans_.emplace_front(std::make_shared<Plan>(device_model, key));
}

}  // namespace tenure::detail
