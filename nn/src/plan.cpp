#include "plan.hpp"

#include <algorithm>

#include "memory/src/stream_state.hpp"
#include "objective.hpp"
#include "tensor/src/operands.hpp"

namespace tenure::detail {

Mount::Mount(const Model& model, const MemoryPool& memory, const Stream& queue,
             const SessionOptions& settings)
    : options(settings),
      pool(memory),
      stream(queue),
      weights(model, options, pool, stream),
      workspace(pool, stream) {
  if (!options.optimizer) return;
  updater.emplace(*options.optimizer, weights, pool, stream);
  if (stream.device().is_cuda()) side.emplace(stream.device());
}

Plan::Plan(Mount& mount, const PlanKey& key)
    : mount_(mount),
      key_(key),
      program_(mount.pool, mount.stream, mount.options.precision),
      inputs_(program_.allocate_matrix(key.rows, mount.weights.inputs())) {
  const bool trains = key.purpose == Purpose::train;
  program_.uses(mount.weights.values().region(), trains ? Access::write : Access::read);
  for (const MountedDense& layer : mount.weights.layers()) {
    const Matrix inputs = matrix_of(traces_.empty() ? inputs_ : outputs());
    traces_.push_back(add_forward(program_, layer, inputs, trains));
  }
  if (key.purpose == Purpose::predict) return;
  const TensorIn& targets = targets_.emplace(allocate_targets());
  trains ? add_training(targets) : add_evaluation(targets);
}

TensorIn Plan::allocate_targets() {
  if (key_.keeps_labels) {
    auto labels = program_.allocate<std::int64_t>({key_.rows});
    staged_.labels = labels.get();
    return labels;
  }
  auto rows = program_.allocate_matrix(key_.rows, mount_.weights.outputs());
  staged_.rows = matrix_of(rows);
  return rows;
}

void Plan::add_evaluation(const TensorIn& targets) {
  const Objective& objective = mount_.options.objective;
  program_.add(Lane::main, [this, &objective, targets](const Stream& stream) {
    loss_ = evaluation_loss(objective, outputs(), targets, mount_.workspace, stream);
  });
  const auto& hits = hits_.emplace(program_.allocate<std::uint8_t>({key_.rows}));
  const float threshold = std::holds_alternative<Mse>(objective) ? 0.5F : 0;
  program_.add_kernel(Lane::main,
                      ScoreKernel{matrix_of(outputs()), threshold, staged_, hits.get()});
}

void Plan::add_training(const TensorIn& targets) {
  Updater& updater = mount_.updater.value();
  program_.uses(mount_.weights.gradients().region(), Access::write);

  const auto slopes = program_.allocate_matrix(key_.rows, mount_.weights.outputs());
  program_.add(Lane::main, [this, targets, slopes](const Stream& stream) {
    loss_ = training_loss(mount_.options.objective, outputs(), targets, slopes, mount_.workspace,
                          stream);
  });
  program_.add(Lane::side, [this, &updater](const Stream& stream) {
    updater.decide(loss_.value().view().get(), key_.rows, stream);
  });

  // Only the chain of input gradients is serial. The first layer has none, so the main lane is free
  // for its parameters.
  Matrix gradient = matrix_of(slopes);
  add_activation_backward(program_, traces_.back(), gradient);
  for (std::size_t index = traces_.size() - 1; index > 0; --index) {
    add_parameter_gradients(program_, Lane::side, traces_[index], gradient);
    gradient = add_backward(program_, *traces_[index].layer, gradient, traces_[index - 1]);
  }
  add_parameter_gradients(program_, Lane::main, traces_.front(), gradient);
  program_.join();
  updater.add_update(program_, mount_.weights);
}

void Plan::stage(const TensorIn& inputs, const TensorIn* targets, const RowRange& range) {
  constexpr const char* kOperation = "Session";
  const Stream& stream = mount_.stream;
  StageKernel kernel{.order = RowOrder(range),
                     .source = walk_of(inputs, false),
                     .inputs = matrix_of(inputs_),
                     .targets = staged_,
                     .classes = classes_for(mount_.weights.outputs())};
  const std::array leases{reading(kOperation, inputs, stream),
                          writing(kOperation, inputs_, stream)};
  if (targets == nullptr) {
    launch(kernel, stream);
    return;
  }

  if (is_index(targets->dtype())) {
    kernel.source_labels = indices_of(*targets);
  } else {
    kernel.source_targets = walk_of(*targets, false);
  }
  const std::array target_leases{
      reading(kOperation, *targets, stream),
      Lease(kOperation, targets_.value().region(), stream, Access::write)};
  const auto bad_label = mount_.workspace.labels().use_on(stream);
  kernel.bad_label = bad_label.data();
  std::optional<Guard<StepState>> state;
  if (key_.purpose == Purpose::train) {
    kernel.bad_input = &state.emplace(mount_.updater.value().use_on(stream)).data()->bad_input;
  }
  launch(kernel, stream);
}

void Plan::run(const TensorIn& inputs, const TensorIn* targets, const RowRange& range) {
  const Stream& stream = mount_.stream;
  if (!mount_.options.use_graphs || !stream.state()->queue().can_capture() || stream.capturing()) {
    stage(inputs, targets, range);
    program_.queue(mount_.side);
    return;
  }
  if (!graph_) graph_ = Graph::capture(stream, [this] { program_.queue(mount_.side); });
  // Staging stays outside the graph, because its source changes from run to run.
  stage(inputs, targets, range);
  graph_.value().launch(stream);
}

// Not `Loss::read`: the caller checks the labels, once.
float Plan::read_loss() const { return loss_.value().view().read_to_vec().front(); }

std::int64_t Plan::read_hits() const { return std::ranges::count(hits_.value().read_to_vec(), 1); }

Plan& PlanCache::find_or_make(Mount& mount, const PlanKey& key) {
  if (const auto known = std::ranges::find(plans_, key, &Plan::key); known != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, known);
  } else {
    if (plans_.size() == kCapacity) plans_.pop_back();
    plans_.emplace_front(mount, key);
  }
  return plans_.front();
}

}  // namespace tenure::detail
