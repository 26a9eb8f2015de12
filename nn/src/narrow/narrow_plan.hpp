#pragma once

#include <map>
#include <memory>
#include <utility>

#include "launches.hpp"
#include "runtime/staging.hpp"

namespace tenure::detail {

/// Its kernels read and write the caller's memory. They are so few that a graph would gain nothing.
class NarrowPlan final : public Plan {
 public:
  /// Not for evaluation, nor for a step whose objective cannot be fused.
  NarrowPlan(DeviceModel& device_model, const PlanKey& key, std::shared_ptr<PlanFamily> family);

  void run(const BatchRows& rows) override;
  void forward(const BatchRows& rows, const TensorOut& outputs) override;
  void backward(const TensorIn& gradient, const BackwardOptions& options) override;
  void input_gradient(const BatchRows& rows, const TensorIn& gradient,
                      const TensorOut& result) override;

 private:
  struct Backward {
    Program program;
    std::shared_ptr<NarrowArguments> arguments;
  };

  void add_step();
  void allocate_inputs();
  Backward& backward_for(bool reaches_inputs, bool accumulates);
  /// Runs the program on a batch.
  void run_on(const BatchRows& rows);

  Program program_;
  std::shared_ptr<NarrowArguments> arguments_;
  /// A split step keeps its inputs. One with weights copies all its batch, to clean masked rows.
  StagedBatch staged_;
  std::map<std::pair<bool, bool>, Backward> backwards_;
};

}  // namespace tenure::detail
