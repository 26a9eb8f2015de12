#pragma once

#include <map>
#include <utility>

#include "dual_recorder.hpp"
#include "runtime/staging.hpp"

namespace tenure::detail {

/// Runs the layers on dual numbers, each way.
class SecondOrderPlan final : public Plan {
 public:
  SecondOrderPlan(DeviceModel& device_model, const PlanKey& key,
                  std::shared_ptr<PlanFamily> family);

  void input_gradient_backward(const BatchRows& rows, const TensorIn& output_gradient,
                               const TensorIn& gradient,
                               const SecondOrderOptions& options) override;

 private:
  struct Backward {
    Program program;
    StagedBatch output_gradient;
    Matrix input_gradient;
  };

  Backward& backward_for(bool reaches_inputs, bool accumulates);

  Program program_;
  StagedBatch inputs_;
  StagedBatch tangent_;
  DualTrace trace_;
  std::map<std::pair<bool, bool>, Backward> backwards_;
};

}  // namespace tenure::detail
