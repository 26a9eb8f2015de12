#pragma once

#include <vector>

#include <tenure/nn.hpp>

namespace tenure::testing {

double activate(Activation activation, double z);
std::vector<double> activate(Activation activation, std::vector<double> sums);

/// A flat stack of dense layers in float64 and plain loops. It shares no code with the library,
/// and takes the slopes of activations and losses by finite differences.
class ReferenceNetwork {
 public:
  using Numbers = std::vector<double>;

  ReferenceNetwork(const Model& model, const SessionOptions& options);

  [[nodiscard]] Numbers forward(const Numbers& inputs) const;
  /// Returns the loss from before the update.
  double step(const Numbers& inputs, const Numbers& targets);

  struct Variable {
    Numbers values;
    Numbers gradient;
    Numbers mean;
    Numbers variance;
  };
  /// By their names in the model.
  [[nodiscard]] const std::map<std::string, Variable>& variables() const { return variables_; }

 private:
  struct Linear {
    std::size_t inputs;
    std::size_t outputs;
    Activation activation;
    double frequency;
    Variable* weights;
    Variable* bias;

    [[nodiscard]] Numbers sums(const Numbers& x) const;
    /// Sets the gradients of the parameters, and returns that of `x`.
    [[nodiscard]] Numbers backward(const Numbers& x, const Numbers& slopes) const;
  };

  /// `unmoved` are the outputs without the step of a finite difference.
  [[nodiscard]] double row_loss(const Numbers& outputs, const double* targets,
                                const double* unmoved) const;
  void update(Variable& variable) const;

  SessionOptions options_;
  std::map<std::string, Variable> variables_;
  std::vector<Linear> layers_;
  int steps_ = 0;
};

}  // namespace tenure::testing
