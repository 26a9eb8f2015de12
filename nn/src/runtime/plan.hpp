#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include <tenure/nn/session.hpp>

#include "data/batch_kernels.hpp"
#include "device_model.hpp"
#include "fused/fused_plan.hpp"
#include "layers/recorder.hpp"
#include "objectives/objective.hpp"

namespace tenure::detail {

enum class Purpose : std::uint8_t {
  predict,
  evaluate,
  step,
  /// The forward pass of a split step.
  split,
  /// A forward pass as in evaluation, and a backward one to the inputs alone.
  input_gradient,
};

struct PlanKey {
  Purpose purpose;
  Shard shard;
  std::int64_t features;
  DType input_type = DType::float32;
  /// Whether the targets are class labels, and whether rows or classes have weights.
  bool has_labels = false;
  bool has_weights = false;

  friend bool operator==(const PlanKey&, const PlanKey&) = default;
};

/// Some rows of checked data. The targets and weights are null if there are none.
struct BatchRows {
  const TensorIn& inputs;
  RowRange range;
  const TensorIn* targets = nullptr;
  const TensorIn* weights = nullptr;
};

/// What an evaluation finds in a batch. Each mean is a sum over its weight.
struct BatchScore {
  double loss_sum = 0;
  double loss_weight = 0;
  double correct_sum = 0;
  double row_weight = 0;
};

/// The buffers and launches for one purpose and batch shape.
class Plan {
 public:
  Plan(DeviceModel& device_model, const PlanKey& key);

  [[nodiscard]] const PlanKey& key() const noexcept { return key_; }

  /// Queues the plan.
  void run(const BatchRows& rows);
  /// The same for a prediction, with a place for the outputs of just those rows.
  void predict(const BatchRows& rows, const TensorOut& outputs);
  /// Queues the backward pass, on checked arguments.
  void run_backward(const TensorIn& gradient, const BackwardOptions& options);

  /// The results of the last run, on the general path.
  [[nodiscard]] const TensorIn& outputs() const { return program_.view_of(trace_.outputs.matrix); }
  /// Blocks, and adds the last run's results. It is for evaluation.
  void add_score_to(BatchScore& score) const;

 private:
  struct Backward {
    Program program;
    Matrix gradient;
    Matrix input_gradient;
  };

  [[nodiscard]] bool trains() const noexcept {
    return key_.purpose == Purpose::step || key_.purpose == Purpose::split;
  }
  void add_forward();
  void allocate_targets(std::int64_t rows, bool keeps_labels);
  void add_loss_of_outputs(const Matrix& gradient);
  void add_evaluation();
  void add_training();
  Backward& backward_for(bool reaches_inputs, bool accumulates);
  /// Calls `queue(source)` while it holds the leases of the batch.
  template <class Queue>
  void with_source(const BatchRows& rows, const Queue& queue);
  /// Staging stays outside the graphs, because its source changes from run to run.
  void stage(const BatchRows& rows, const TensorOut& destination);
  /// `outputs` is for a prediction.
  void run_fused(const BatchRows& rows, const StridedRows& outputs = {});

  DeviceModel& device_model_;
  PlanKey key_;
  /// If there is one, the rest serves only to convert inputs to float32 for it.
  std::optional<FusedPlan> fused_;
  Program program_;
  Matrix inputs_;
  Trace trace_;
  std::optional<TensorIn> targets_;
  StagedTargets staged_;
  /// Null unless the plan trains on the general path.
  StepState* state_ = nullptr;
  std::optional<TensorView<float>> loss_;
  std::optional<TensorView<std::uint8_t>> hits_;
  std::map<std::pair<bool, bool>, Backward> backwards_;
};

/// The plans that were used last.
class PlanCache {
 public:
  static constexpr std::size_t kCapacity = 8;

  /// Never gives a plan that a `ForwardPass` still holds.
  const std::shared_ptr<Plan>& find_or_make(DeviceModel& device_model, const PlanKey& key);
  /// For a split step's plan that a caller's graph uses, which may write to it at any later time.
  void retire(const std::shared_ptr<Plan>& plan) { plans_.remove(plan); }

 private:
  std::list<std::shared_ptr<Plan>> plans_;  // The latest first.
};

}  // namespace tenure::detail
