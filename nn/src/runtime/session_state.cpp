#include "session_state.hpp"

#include <algorithm>
#include <atomic>

#include <tenure/internal/fail.hpp>
#include <tenure/internal/operands.hpp>

namespace tenure {

using namespace detail;

namespace {

std::int64_t inference_rows_for(const Model& model) {
  constexpr std::int64_t kNumbersInLayer = 1 << 23;
  std::int64_t widest = model.inputs();
  for (const PlacedLayer& layer : model.layers()) widest = std::max(widest, layer.outputs);
  return std::clamp<std::int64_t>(kNumbersInLayer / widest, 4096, 65536);
}

}  // namespace

Session::State::State(const Model& model, const MemoryPool& pool, const Stream& stream,
                      const SessionOptions& options)
    : device_model(model, pool, stream, options),
      fixed_batch_size(model.fixed_batch_size()),
      inference_rows(inference_rows_for(model)) {
  note_new_weights();
}

Updater& Session::State::updater(const char* operation) {
  if (!device_model.updater) fail(operation, "the session was made without an optimizer");
  return *device_model.updater;
}

void Session::State::note_new_weights() noexcept {
  static std::atomic<std::uint64_t> stamps;
  weights_stamp = stamps.fetch_add(1, std::memory_order_relaxed);
}

bool Session::State::uses_cross_entropy() const {
  return std::holds_alternative<CrossEntropy>(device_model.objective);
}

void Session::State::check_device(const char* operation, const char* name,
                                  const TensorIn& view) const {
  const Device device = device_model.context.stream.device();
  if (view.size() > 0 && view.device() != device) {
    fail(operation, name, " are on ", view.device(), " but the session is on ", device);
  }
}

Shape Session::State::check_inputs(const char* operation, const TensorIn& inputs) const {
  require_dtype(operation, "the inputs", inputs, DType::float32);
  require_rank(operation, "the inputs", inputs, 2);
  check_device(operation, "the inputs", inputs);
  return outputs_for(operation, inputs.shape());
}

Shape Session::State::outputs_for(const char* operation, const Shape& batch) const {
  if (fixed_batch_size) return device_model.model.output_shape(batch);
  if (batch[1] != device_model.inputs) {
    fail(operation, "the inputs have ", batch[1], " features but the model takes ",
         device_model.inputs);
  }
  return {batch[0], device_model.outputs};
}

void Session::State::check_floats(const char* operation, const char* name, const TensorIn& view,
                                  const Shape& shape) const {
  require_dtype(operation, name, view, DType::float32);
  require_shape(operation, name, view, shape);
  check_device(operation, name, view);
}

PlanKey Session::State::check_batch(const char* operation, Purpose purpose, const Dataset& data,
                                    const Shard& shard) const {
  const std::int64_t rows = shard.rows;
  const TensorIn& targets = data.targets();
  const bool has_labels = is_index(targets.dtype());
  if (!data.is_streamed()) {
    check_device(operation, "the inputs", data.inputs());
    check_device(operation, "the targets", targets);
  }
  const Shape outputs = outputs_for(operation, {rows, data.inputs().shape()[1]});

  const std::int64_t target_rows = rows == data.rows() ? targets.shape()[0] : rows;
  if (target_rows != outputs[0] && rows == outputs[0]) {
    fail(operation, "the inputs have ", rows, " rows but the targets have ", target_rows);
  }
  if (target_rows != outputs[0]) {
    fail(operation, "the model's View turns ", rows, " rows into ", outputs[0],
         ", so it needs that many targets, in a Dataset::as_one_batch");
  }
  if (!has_labels && targets.shape()[1] != outputs[1]) {
    fail(operation, "the targets have ", targets.shape()[1], " columns but the model gives ",
         outputs[1]);
  }
  if (!has_labels && !device_model.options.objective) {
    fail(operation, "float targets need an objective in the session's options, such as Mse{}");
  }
  if (uses_cross_entropy() && outputs[1] < 2) {
    fail(operation, "cross-entropy needs two outputs or more, and the model has one");
  }
  return {purpose, shard, data.inputs().shape()[1], has_labels && uses_cross_entropy()};
}

Shard Session::State::shard_of(const char* operation, const Batch& batch) const {
  const Communicator* communicator = device_model.context.communicator;
  if (batch.data_.is_one_batch_) return Shard::own(batch.rows(), communicator);
  if (fixed_batch_size && communicator != nullptr && communicator->size() > 1) {
    fail(operation, "the model's View takes whole batches, which ranks cannot shard");
  }
  return Shard::split(batch.rows(), communicator);
}

void Session::State::run(Plan& plan, const Batch& batch) {
  const Dataset& data = batch.data_;
  if (!data.is_streamed()) {
    plan.run(data.inputs(), &data.targets(), batch.rows_of(plan.key().shard));
    return;
  }
  if (!prefetcher)
    prefetcher.emplace(device_model.context, state_of(device_model.workspace),
                       classes_for(device_model.outputs));
  const bool is_shared = plan.key().purpose == Purpose::step;
  const PlacedRows rows =
      prefetcher->take(batch, is_shared ? device_model.context.communicator : nullptr);
  plan.run(rows.inputs, &rows.targets, rows.range);
}

}  // namespace tenure
