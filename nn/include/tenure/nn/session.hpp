#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include <tenure/nn/dataset.hpp>
#include <tenure/nn/model.hpp>
#include <tenure/nn/session_options.hpp>
#include <tenure/tensor/tensor.hpp>

namespace tenure {

/// What a session's steps have done so far.
struct Progress {
  /// Steps that updated the weights.
  std::int64_t steps = 0;
  /// Steps that changed nothing, since an input or the loss was not finite, or a label was bad.
  std::int64_t skipped_steps = 0;
  /// Of the last batch, before its update. NaN before the first step.
  float last_loss = 0;
  /// The rows of the steps that counted, and the sum of their losses.
  std::int64_t rows = 0;
  double loss_sum = 0;

  /// The mean loss of the steps that counted since `earlier`; NaN if there were none.
  [[nodiscard]] double mean_loss_since(const Progress& earlier) const noexcept {
    return (loss_sum - earlier.loss_sum) / static_cast<double>(rows - earlier.rows);
  }
};

struct Evaluation {
  /// The mean of the objective, without label smoothing.
  double loss = 0;
  /// The share of rows whose class is right, if the targets are labels or class probabilities.
  std::optional<double> accuracy;
};

/// A model mounted on a device. The session owns its copy of the weights: training never changes
/// the model, and what was not synced is lost with the session.
///
/// Work is queued on the session's stream; the calls that block say so. Bad arguments throw
/// `InvalidArgument` and change nothing. One thread at a time may use a session.
class Session {
 public:
  /// Uploads the weights, and blocks. Refuses to train a model whose mode is not NormalBP.
  Session(const Model& model, const MemoryPool& pool, const Stream& stream,
          const SessionOptions& options = {});
  /// With a pool and a stream of its own.
  Session(const Model& model, Device device, const SessionOptions& options = {});

  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  [[nodiscard]] const MemoryPool& pool() const;
  [[nodiscard]] const Stream& stream() const;

  /// Queues one step on inputs and targets such as a `Dataset` takes. The first step with a batch
  /// size plans it; later ones allocate nothing. In a capture of the stream, queues plain kernels.
  void step(const TensorIn& inputs, const TensorIn& targets);
  void step(const Batch& batch);
  /// Queues a step for each batch of the epoch.
  void train_epoch(const Dataset& data, const EpochOptions& options = {});
  /// For the steps queued from now on.
  void set_learning_rate(double rate);
  /// Blocks. If a label has been out of range since the last call, throws, naming it.
  [[nodiscard]] Progress progress();

  /// Queues the model on float32 inputs [rows, features], giving [rows, outputs].
  [[nodiscard]] Tensor<float> forward(const TensorIn& inputs);
  void forward(const TensorIn& inputs, const TensorOut& outputs);
  /// Blocks, and throws if a label is out of range.
  [[nodiscard]] Evaluation evaluate(const Dataset& data);

  /// A snapshot. Blocks. Trained parameters are float32; frozen ones are as they were given.
  [[nodiscard]] Weights weights() const;
  /// Replaces every parameter, or none, and leaves the optimizer's state alone. Blocks.
  void set_weights(const Weights& replacements);
  /// Writes the trained parameters into a model with the same names and shapes: all of them, or
  /// none. Blocks.
  void sync_to(Model& model) const;

  /// A parameter on the device, and the gradient that the last step found for it.
  [[nodiscard]] TensorView<const float> parameter(std::string_view name) const;
  [[nodiscard]] TensorView<const float> gradient(std::string_view name) const;

 private:
  struct State;
  [[nodiscard]] State& state() const;

  std::unique_ptr<State> state_;
};

}  // namespace tenure
