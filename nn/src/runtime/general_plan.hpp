#pragma once

#include <map>
#include <optional>
#include <utility>

#include "layers/recorder.hpp"
#include "staging.hpp"

namespace tenure::detail {

/// Copies the batch in, and then runs a graph of the layers' launches and the objective's.
class GeneralPlan final : public Plan {
 public:
  /// With `Path::narrow`, one kernel each way stands in for the layers. That is for evaluation, and
  /// for an objective that no kernel can inline.
  GeneralPlan(DeviceModel& device_model, const PlanKey& key, std::shared_ptr<PlanFamily> family,
              Path layers);

  [[nodiscard]] Shape output_shape() const override { return outputs().shape(); }
  void run(const BatchRows& rows) override;
  void add_score_to(BatchScore& score) const override;
  void forward(const BatchRows& rows, const TensorOut& outputs) override;
  void backward(const TensorIn& gradient, const BackwardOptions& options) override;
  void input_gradient(const BatchRows& rows, const TensorIn& gradient,
                      const TensorOut& result) override;

 private:
  struct Backward {
    Program program;
    StagedBatch gradient;
    Matrix input_gradient;
  };

  [[nodiscard]] const TensorIn& outputs() const { return program_.view_of(trace_.outputs.matrix); }
  void add_forward(Path layers);
  void add_loss_of_outputs(const Matrix& gradient);
  void add_evaluation();
  void add_training();
  void add_training_with_last_layer();
  Backward& backward_for(bool reaches_inputs, bool accumulates);

  Program program_;
  /// If so, the trace ends before the last layer.
  bool fuses_last_layer_;
  StagedBatch staged_;
  Trace trace_;
  /// Null unless the plan trains.
  StepState* state_ = nullptr;
  std::optional<TensorView<float>> loss_;
  std::optional<TensorView<std::uint8_t>> hits_;
  std::map<std::pair<bool, bool>, Backward> backwards_;
};

}  // namespace tenure::detail
