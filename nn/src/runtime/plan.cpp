#include "plan.hpp"

#include <algorithm>

#include <tenure/internal/model_walk.hpp>
#include <tenure/internal/operands.hpp>
#include <tenure/tensor/operations.hpp>

namespace tenure::detail {
namespace {

constexpr const char* kSession = "Session";

bool has_dropout(const Stack& root) {
  bool found = false;
  walk_layers(root, [&]<class Kind>(const std::string& /*place*/, const Kind& /*layer*/) {
    found = found || LayerOf<Kind, Dropout>;
  });
  return found;
}

}  // namespace

Plan::Plan(DeviceModel& device_model, const PlanKey& key)
    : device_model_(device_model), key_(key), program_(device_model.context) {
  if (key.purpose == Purpose::predict || key.purpose == Purpose::step) {
    if (const auto choice = choose_fused(device_model, key.shard.rows, trains())) {
      fused_.emplace(device_model, *choice, trains(), key.shard.counts);
      return;
    }
  }
  add_forward();
  if (key.purpose == Purpose::evaluate) add_evaluation(allocate_loss());
  if (key.purpose == Purpose::step) add_training(allocate_loss());
}

void Plan::add_forward() {
  const Stack& root = device_model_.model.root;
  inputs_ = program_.allocate_matrix({key_.shard.rows, key_.features},
                                     input_type(root, DType::float32, program_.operand_type()));
  Recorder recorder{program_, device_model_.weights, key_.shard, trains(),
                    key_.purpose == Purpose::step};
  if (key_.purpose != Purpose::step) device_model_.weights.declare_in(program_, Access::read);
  if (trains()) {
    StepState* state = device_model_.updater.value().declare_in(program_);
    recorder.bad_input = &state->bad_input;
    if (has_dropout(root)) {
      auto* key = reinterpret_cast<std::uint64_t*>(program_.allocate<std::int64_t>({1}).get());
      program_.add_kernel(DropoutKeyKernel{state, key, key_.shard.salt});
      recorder.key = key;
    }
  }
  trace_ = record(recorder, root, {.inputs = {inputs_}});
}

LossOperands Plan::allocate_loss() {
  const Grid grid = trace_.outputs.matrix.grid();
  staged_.count = grid.rows;
  if (key_.keeps_labels) {
    auto labels = program_.allocate<std::int64_t>({grid.rows});
    staged_.labels = labels.get();
    targets_ = labels;
  } else {
    staged_.rows = program_.allocate_matrix(grid);
    targets_ = program_.view_of(staged_.rows);
  }
  return {outputs(), *targets_, loss_.emplace(program_.allocate<float>({1}))};
}

void Plan::add_evaluation(const LossOperands& operands) {
  program_.add(StreamId::main, [&device_model = device_model_, operands](const Stream& stream) {
    queue_evaluation_loss(device_model.objective, operands, device_model.workspace, stream);
  });
  const auto& hits = hits_.emplace(program_.allocate<std::uint8_t>({staged_.count}));
  const float threshold = std::holds_alternative<Mse>(device_model_.objective) ? 0.5F : 0;
  program_.add_kernel(ScoreKernel{trace_.outputs.matrix, threshold, staged_, hits.get()});
}

void Plan::add_training(const LossOperands& operands) {
  const Matrix gradient = program_.allocate_matrix(trace_.outputs.matrix.grid());
  program_.add(StreamId::main, [&device_model = device_model_, operands,
                                derivatives = program_.view_of(gradient)](const Stream& stream) {
    queue_training_loss(device_model.objective, operands, derivatives, device_model.workspace,
                        stream);
  });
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
  program.uses(region_of(device_model_.weights.gradients()), Access::write);
  program.add_kernel(
      PrepareGradientsKernel{device_model_.updater.value().declare_in(program),
                             accumulates ? matrix_of(device_model_.weights.gradients()) : Matrix{}},
      accumulates ? StreamId::main : StreamId::side);
  const Matrix gradient = program.allocate_matrix(trace_.outputs.matrix.grid());
  const Matrix earliest = trace_.backward({program, reaches_inputs, accumulates}, gradient);
  program.join();
  return backwards_.emplace(key, Backward{std::move(program), gradient, earliest}).first->second;
}

template <class Queue>
void Plan::with_source(const TensorIn& inputs, const TensorIn* targets, const RowRange& range,
                       const Queue& queue) {
  const Stream& stream = device_model_.context.stream;
  BatchSource source{.order = RowOrder(range),
                     .inputs = strided_rows_of(inputs, false),
                     .classes = classes_for(device_model_.outputs)};
  TensorLeases leases(kSession, stream);
  leases.read(inputs);
  if (targets == nullptr) {
    queue(source);
    return;
  }

  if (is_index(targets->dtype())) {
    source.labels = indices_of(*targets);
  } else {
    source.targets = strided_rows_of(*targets, false);
  }
  leases.read(*targets);
  const auto bad_label = state_of(device_model_.workspace).use_on(stream);
  source.bad_label = bad_label.data();
  queue(source);
}

void Plan::stage(const TensorIn& source, const TensorOut& destination, const TensorIn* targets,
                 const RowRange& range) {
  const Stream& stream = device_model_.context.stream;
  TensorLeases leases(kSession, stream, destination);
  if (targets_) leases.add(region_of(*targets_), Access::write);
  std::optional<Guard<StepState>> state;
  int* bad_input =
      trains() ? &state.emplace(device_model_.updater.value().use_on(stream)).data()->bad_input
               : nullptr;
  with_source(source, targets, range, [&](const BatchSource& batch) {
    launch(StageKernel{batch, matrix_of(destination), staged_, bad_input}, stream);
  });
}

void Plan::run(const TensorIn& inputs, const TensorIn* targets, const RowRange& range) {
  if (fused_) {
    with_source(inputs, targets, range, [this](const BatchSource& batch) { fused_->run(batch); });
    return;
  }
  program_.prepare();
  stage(inputs, program_.view_of(inputs_), targets, range);
  program_.run();
}

void Plan::predict(const TensorIn& inputs, const RowRange& range, const TensorOut& outputs) {
  const Stream& stream = device_model_.context.stream;
  if (!fused_) {
    run(inputs, nullptr, range);
    cast(this->outputs(), outputs, stream);
    return;
  }
  const TensorLeases leases(kSession, stream, outputs);
  with_source(inputs, nullptr, range, [&](const BatchSource& batch) {
    fused_->run(batch, strided_rows_of(outputs, false));
  });
}

void Plan::run_backward(const TensorIn& gradient, const BackwardOptions& options) {
  auto& [program, staged, input_gradient] =
      backward_for(options.input_gradient.has_value(), options.mode == GradientMode::accumulate);
  program.prepare();
  stage(gradient, program.view_of(staged), nullptr, {0, staged.rows, staged.rows});
  program.run();
  if (options.input_gradient) {
    cast(program.view_of(input_gradient), *options.input_gradient, device_model_.context.stream);
  }
}

float Plan::read_loss() const { return loss_.value().read_to_vec().front(); }

std::int64_t Plan::read_hits() const { return std::ranges::count(hits_.value().read_to_vec(), 1); }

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
