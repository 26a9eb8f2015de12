#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include <tenure/nn/session.hpp>

#include "device_model.hpp"
#include "ranks/shard.hpp"
#include "shared_buffers.hpp"

namespace tenure::detail {

enum class Purpose : std::uint8_t {
  predict,
  evaluate,
  step,
  /// The forward pass of a split step.
  split,
  /// A forward pass as in evaluation, and a backward one to the inputs alone.
  input_gradient,
  /// The backward pass of that.
  second_order,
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

/// Plans that use the same memory, and so must run one at a time.
struct PlanFamily {
  std::shared_ptr<SharedBuffers> forward = std::make_shared<SharedBuffers>();
  /// For backward passes that are programs of their own.
  std::shared_ptr<SharedBuffers> backward = std::make_shared<SharedBuffers>();
  std::function<bool()> make_room;
  std::weak_ptr<Plan> last_used;
  /// Whether a caller's graph uses the memory, which then stays with `last_used`.
  bool is_captured = false;
};

/// The buffers and launches for one purpose and batch shape. Its calls queue work, on checked
/// arguments, and each is for the purposes that it names.
class Plan {
 public:
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  virtual ~Plan() = default;

  [[nodiscard]] const PlanKey& key() const noexcept { return key_; }
  [[nodiscard]] const std::shared_ptr<PlanFamily>& family() const noexcept { return family_; }
  [[nodiscard]] virtual Shape output_shape() const {
    return {key_.shard.rows, device_model_.outputs};
  }

  /// For `step` and `evaluate`.
  virtual void run(const BatchRows& rows);
  /// For `evaluate`: blocks, and adds the last run's results.
  virtual void add_score_to(BatchScore& score) const;
  /// For `predict` and `split`, with a place for the outputs of just those rows.
  virtual void forward(const BatchRows& rows, const TensorOut& outputs);
  /// For `split`.
  virtual void backward(const TensorIn& gradient, const BackwardOptions& options);
  /// For `input_gradient`.
  virtual void input_gradient(const BatchRows& rows, const TensorIn& gradient,
                              const TensorOut& result);
  /// For `second_order`.
  virtual void input_gradient_backward(const BatchRows& rows, const TensorIn& output_gradient,
                                       const TensorIn& gradient, const SecondOrderOptions& options);

 protected:
  Plan(DeviceModel& device_model, const PlanKey& key, std::shared_ptr<PlanFamily> family)
      : device_model_(device_model), key_(key), family_(std::move(family)) {}

  [[nodiscard]] ProgramMemory forward_memory() const {
    return {family_->forward, key_.shard.rows, family_->make_room};
  }
  [[nodiscard]] ProgramMemory backward_memory() const {
    return {family_->backward, key_.shard.rows, family_->make_room};
  }
  [[nodiscard]] DeviceModel& device_model() const noexcept { return device_model_; }
  [[nodiscard]] const Stream& stream() const noexcept { return device_model_.context.stream; }
  [[nodiscard]] bool trains() const noexcept {
    return key_.purpose == Purpose::step || key_.purpose == Purpose::split;
  }

 private:
  DeviceModel& device_model_;
  PlanKey key_;
  std::shared_ptr<PlanFamily> family_;
};

std::shared_ptr<Plan> make_plan(DeviceModel& device_model, const PlanKey& key,
                                const std::shared_ptr<PlanFamily>& family);

}  // namespace tenure::detail
