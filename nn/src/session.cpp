#include <algorithm>

#include <tenure/nn/session.hpp>
#include <tenure/tensor/operations.hpp>

#include "memory/src/fail.hpp"
#include "memory/src/restrictions.hpp"
#include "objective.hpp"
#include "plan.hpp"
#include "tensor/src/operands.hpp"

namespace tenure {
namespace {

using namespace detail;

/// Inference takes so many rows at a time, which bounds its memory.
constexpr std::int64_t kInferenceRows = 4096;

}  // namespace

struct Session::State {
  State(const Model& model, const MemoryPool& pool, const Stream& stream,
        const SessionOptions& options)
      : mount(model, pool, stream, options) {}

  Mount mount;
  PlanCache plans;

  Updater& updater(const char* operation) {
    if (!mount.updater) fail(operation, "the session was made without an optimizer");
    return *mount.updater;
  }

  void check_device(const char* operation, const char* name, const TensorIn& view) const {
    if (view.size() > 0 && view.device() != mount.stream.device()) {
      fail(operation, name, " are on ", view.device(), " but the session is on ",
           mount.stream.device());
    }
  }

  void check_inputs(const char* operation, const TensorIn& inputs) const {
    require_dtype(operation, "the inputs", inputs, DType::float32);
    require_rank(operation, "the inputs", inputs, 2);
    if (inputs.shape()[1] != mount.weights.inputs()) {
      fail(operation, "the inputs have ", inputs.shape()[1], " features but the model takes ",
           mount.weights.inputs());
    }
    check_device(operation, "the inputs", inputs);
  }

  [[nodiscard]] bool uses_cross_entropy() const {
    return std::holds_alternative<CrossEntropy>(mount.options.objective);
  }

  Plan& run(const char* operation, Purpose purpose, const Dataset& data, const RowRange& range) {
    const TensorIn& targets = data.targets();
    const bool has_labels = is_index(targets.dtype());
    const std::int64_t outputs = mount.weights.outputs();
    check_inputs(operation, data.inputs());
    check_device(operation, "the targets", targets);
    if (!has_labels && targets.shape()[1] != outputs) {
      fail(operation, "the targets have ", targets.shape()[1], " columns but the model gives ",
           outputs);
    }
    if (uses_cross_entropy() && outputs < 2) {
      fail(operation, "cross-entropy needs two outputs or more, and the model has one");
    }
    Plan& plan =
        plans.find_or_make(mount, {purpose, range.count, has_labels && uses_cross_entropy()});
    plan.run(data.inputs(), &targets, range);
    return plan;
  }

  void step(const Dataset& data, const RowRange& range) {
    updater("Session::step");
    run("Session::step", Purpose::train, data, range);
  }
};

Session::Session(const Model& model, const MemoryPool& pool, const Stream& stream,
                 const SessionOptions& options) {
  require_may_block("Session");
  model.validate();
  validate(options.objective);
  if (const auto mode = model.other_train_mode(); mode && options.optimizer) {
    fail("Session", "the model is set to train by ", mode->name(),
         ", and Tenure trains by NormalBP alone; Model::use_backpropagation chooses that");
  }
  state_ = std::make_unique<State>(model, pool, stream, options);
}

Session::Session(const Model& model, Device device, const SessionOptions& options)
    : Session(model, MemoryPool(device), Stream(device), options) {}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Session::State& Session::state() const {
  if (!state_) fail("Session", "the session was moved from");
  return *state_;
}

const MemoryPool& Session::pool() const { return state().mount.pool; }

const Stream& Session::stream() const { return state().mount.stream; }

void Session::step(const TensorIn& inputs, const TensorIn& targets) {
  const Dataset data(inputs, targets);
  state().step(data, {0, data.rows(), data.rows()});
}

void Session::step(const Batch& batch) { state().step(batch.data_, batch.range_); }

void Session::train_epoch(const Dataset& data, const EpochOptions& options) {
  const std::int64_t batches = data.batch_count(options);
  for (std::int64_t index = 0; index < batches; ++index) step(data.batch(index, options));
}

void Session::set_learning_rate(double rate) {
  state().updater("Session::set_learning_rate").set_learning_rate(rate, stream());
}

Progress Session::progress() {
  const Updater& updater = state().updater("Session::progress");
  state().mount.workspace.check();
  return updater.progress();
}

Tensor<float> Session::forward(const TensorIn& inputs) {
  state().check_inputs("Session::forward", inputs);
  Tensor<float> outputs(pool(), {inputs.shape()[0], state().mount.weights.outputs()}, stream());
  forward(inputs, outputs);
  return outputs;
}

void Session::forward(const TensorIn& inputs, const TensorOut& outputs) {
  constexpr const char* kOperation = "Session::forward";
  State& self = state();
  self.check_inputs(kOperation, inputs);
  const std::int64_t rows = inputs.shape()[0];
  require_dtype(kOperation, "the outputs", outputs, DType::float32);
  require_shape(kOperation, "the outputs", outputs, {rows, self.mount.weights.outputs()});
  require_same_or_apart(kOperation, inputs, outputs);
  self.check_device(kOperation, "the outputs", outputs);

  for (std::int64_t first = 0; first < rows; first += kInferenceRows) {
    const RowRange range{first, std::min(kInferenceRows, rows - first), rows};
    Plan& plan = self.plans.find_or_make(self.mount, {Purpose::predict, range.count});
    plan.run(inputs, nullptr, range);
    cast(plan.outputs(), outputs.slice(0, first, range.count), stream());
  }
}

Evaluation Session::evaluate(const Dataset& data) {
  constexpr const char* kOperation = "Session::evaluate";
  require_may_block(kOperation);
  State& self = state();
  double loss_sum = 0;
  std::int64_t hits = 0;
  for (std::int64_t first = 0; first < data.rows(); first += kInferenceRows) {
    const RowRange range{first, std::min(kInferenceRows, data.rows() - first), data.rows()};
    const Plan& plan = self.run(kOperation, Purpose::evaluate, data, range);
    loss_sum += static_cast<double>(range.count) * plan.read_loss();
    hits += plan.read_hits();
  }
  self.mount.workspace.check();

  const auto rows = static_cast<double>(data.rows());
  Evaluation result{.loss = loss_sum / rows};
  if (is_index(data.targets().dtype()) || self.uses_cross_entropy()) {
    result.accuracy = static_cast<double>(hits) / rows;
  }
  return result;
}

Weights Session::weights() const {
  const DeviceWeights& weights = state().mount.weights;
  return weights.download(weights.uploaded());
}

void Session::set_weights(const Weights& replacements) {
  state().mount.weights.upload(replacements);
}

void Session::sync_to(Model& model) const {
  model.set_weights(state().mount.weights.download(model.weights()));
}

TensorView<const float> Session::parameter(std::string_view name) const {
  return state().mount.weights.value(name);
}

TensorView<const float> Session::gradient(std::string_view name) const {
  return state().mount.weights.gradient(name);
}

}  // namespace tenure
