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
#include "layers/tape.hpp"
#include "objectives/objective.hpp"

namespace tenure::detail {

enum class Purpose : std::uint8_t {
  predict,
  evaluate,
  step,
  /// The forward pass of a step that is taken apart.
  split,
};

struct PlanKey {
  Purpose purpose;
  Shard shard;
  std::int64_t features;
  /// Whether the loss takes class labels, not float rows.
  bool keeps_labels = false;

  friend bool operator==(const PlanKey&, const PlanKey&) = default;
};

/// The buffers and launches for one purpose and batch shape.
class Plan {
 public:
  Plan(DeviceModel& device_model, const PlanKey& key);

  [[nodiscard]] const PlanKey& key() const noexcept { return key_; }

  /// Queues the plan on some rows of checked data. `targets` is null unless it has a loss.
  void run(const TensorIn& inputs, const TensorIn* targets, const RowRange& range);
  /// The same for a prediction, with a place for the outputs of just those rows.
  void predict(const TensorIn& inputs, const RowRange& range, const TensorOut& outputs);
  /// Queues the backward pass of a split step, on checked arguments.
  void run_backward(const TensorIn& gradient, const BackwardOptions& options);

  /// The results of the last run, on the general path.
  [[nodiscard]] const TensorIn& outputs() const { return program_.view_of(trace_.outputs.matrix); }
  /// These two block, and are for evaluation.
  [[nodiscard]] float read_loss() const;
  [[nodiscard]] std::int64_t read_hits() const;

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
  LossOperands allocate_loss();
  void add_evaluation(const LossOperands& operands);
  void add_training(const LossOperands& operands);
  Backward& backward_for(bool reaches_inputs, bool accumulates);
  /// Calls `queue(source)` while it holds the leases of the batch.
  template <class Queue>
  void with_source(const TensorIn& inputs, const TensorIn* targets, const RowRange& range,
                   const Queue& queue);
  /// Staging stays outside the graphs, because its source changes from run to run.
  void stage(const TensorIn& source, const TensorOut& destination, const TensorIn* targets,
             const RowRange& range);

  DeviceModel& device_model_;
  PlanKey key_;
  /// If there is one, what follows it is unused.
  std::optional<FusedPlan> fused_;
  Program program_;
  Matrix inputs_;
  Trace trace_;
  std::optional<TensorIn> targets_;
  StagedTargets staged_;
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
