// A model's outputs against float64, and its derivatives against finite differences of those.
#pragma once

#include <algorithm>
#include <numeric>

#include "layer_reference.hpp"
#include "support/models.hpp"
#include "support/tensors.hpp"

namespace tenure::testing {

/// The first pass of a new session draws the same factors in any model with the same seed.
inline std::vector<double> dropout_factors(const OnDevice& on, const Model& model,
                                           std::int64_t rows) {
  for (const PlacedLayer& placed : model.layers()) {
    if (!std::holds_alternative<Dropout>(*placed.layer)) continue;
    const std::vector<float> zeros(placed.inputs);
    const Parameter zero({placed.inputs}, zeros);
    const Parameter one({placed.inputs}, std::vector<float>(placed.inputs, 1));
    Session session({Stack{{Scaling{zero, zero, one}, *placed.layer}}}, on.pool, on.stream,
                    {.optimizer = Sgd{}});
    auto factors = upload(on, {rows, placed.inputs}, std::vector<float>(rows * placed.inputs));
    std::ignore = session.training_forward(factors, factors);
    return as_doubles(factors.read_to_vec());
  }
  return {};
}

/// Compares each number, and the whole by its norm, which small gradients cannot slip through.
inline void check_near(const std::vector<float>& actual, const std::vector<double>& expected,
                       double tolerance) {
  check_close(actual, expected, tolerance);
  // What is left of terms that cancel, as a bias before a batch norm has, is mere rounding.
  const bool cancels =
      std::ranges::all_of(expected, [](double value) { return std::abs(value) < 1e-6; });
  if (!cancels)
    BOOST_CHECK_LT(relative_error(actual, expected), std::clamp(5 * tolerance, 1e-3, 0.2));
}

class GradientCheck {
 public:
  GradientCheck(const OnDevice& on, Model model, std::int64_t rows, float low = -2, float high = 2)
      : on_(on),
        model_(std::move(model)),
        shape_{rows, model_.inputs()},
        output_shape_(model_.output_shape(shape_)),
        x_(std::holds_alternative<Embedding>(model_.root.children.front())
               ? converted<float>(random_labels(shape_.elements(), 5, 1))
               : random_floats(shape_.elements(), 1, low, high)),
        upstream_(random_floats(output_shape_.elements(), 2)),
        reference_(model_, true),
        rows_{static_cast<std::size_t>(shape_[1]), as_doubles(x_)} {
    reference_.dropout_factors = dropout_factors(on, model_, rows);
    outputs_ = reference_.forward(rows_).values;
    input_gradient_ = differences(rows_.values);
    for (auto& [name, values] : reference_.parameters) {
      if (name.ends_with("weight") || name.ends_with("bias"))
        gradients_[name] = differences(values);
    }
  }

  void check(const SessionOptions& options, double tolerance) const {
    const auto inputs = upload(on_, shape_, x_);
    Session split(model_, on_.pool, on_.stream, options);
    check_near(split.forward(inputs).read_to_vec(),
               LayerReference(model_, false).forward(rows_).values, tolerance);

    Tensor<float> outputs(on_.pool, output_shape_, on_.stream);
    Tensor<float> input_gradient(on_.pool, shape_, on_.stream);
    const ForwardPass pass = split.training_forward(inputs, outputs);
    const auto upstream = upload(on_, output_shape_, upstream_);
    split.backward(pass, upstream, {.input_gradient = input_gradient});
    check_near(outputs.read_to_vec(), outputs_, tolerance);
    check_near(input_gradient.read_to_vec(), input_gradient_, tolerance);
    check_gradients(split, options, gradients_, 1, tolerance);
    split.backward(pass, upstream, {.mode = GradientMode::accumulate});
    check_gradients(split, options, gradients_, 2, 2 * tolerance);

    // With these targets, the gradient of the squared error is the upstream one.
    std::vector<float> targets = outputs.read_to_vec();
    for (std::size_t at = 0; at < targets.size(); ++at) {
      targets[at] -= upstream_[at] * static_cast<float>(targets.size()) / 2;
    }
    Session whole(model_, on_.pool, on_.stream, options);
    whole.step(inputs, upload(on_, output_shape_, targets));
    check_gradients(whole, options, gradients_, 1, tolerance);
  }

  /// The loss is the inputs' gradient times a direction, which is a derivative along that.
  void check_second_order(const SessionOptions& options, double tolerance) const {
    static constexpr double kStep = 4e-5;
    const std::vector<float> direction = random_floats(x_.size(), 3);
    const bool has_indices = std::holds_alternative<Embedding>(model_.root.children.front());
    LayerReference reference(model_, false);
    Rows x = rows_;
    const auto tangent = [&] {
      const auto moved = [&](double step) {
        Rows own = x;
        for (std::size_t at = 0; at < x_.size(); ++at) own.values[at] += step * direction[at];
        return reference.forward(own).values;
      };
      std::vector<double> slopes = moved(kStep);
      std::ranges::transform(
          slopes, moved(-kStep), slopes.begin(),
          [](double after, double before) { return (after - before) / (2 * kStep); });
      return slopes;
    };

    Session session(model_, on_.pool, on_.stream, options);
    Tensor<float> of_inputs(on_.pool, shape_, on_.stream);
    Tensor<float> of_upstream(on_.pool, output_shape_, on_.stream);
    for (const GradientMode mode :
         {GradientMode::accumulate, GradientMode::overwrite, GradientMode::accumulate}) {
      session.input_gradient_backward(
          upload(on_, shape_, x_), upload(on_, output_shape_, upstream_),
          upload(on_, shape_, direction), {of_inputs, of_upstream, mode});
    }
    check_near(of_upstream.read_to_vec(), tangent(), tolerance);
    if (!has_indices)
      check_near(of_inputs.read_to_vec(), differences(x.values, tangent, kStep), tolerance);
    std::map<std::string, std::vector<double>> expected;
    for (const auto& [name, unused] : gradients_)
      expected[name] = differences(reference.parameters.at(name), tangent, kStep);
    check_gradients(session, options, expected, 2, 2 * tolerance);
  }

 private:
  std::vector<double> differences(std::vector<double>& values) {
    return differences(values, [&] { return reference_.forward(rows_).values; }, 1e-6);
  }
  /// The derivatives of `outputs()` times the upstream gradient.
  std::vector<double> differences(std::vector<double>& values,
                                  const std::function<std::vector<double>()>& outputs,
                                  double by) const {
    std::vector<double> slopes;
    for (double& value : values) {
      const auto loss_at = [&, kept = value](double step) {
        value = kept + step;
        const std::vector<double> y = outputs();
        value = kept;
        return std::inner_product(y.begin(), y.end(), upstream_.begin(), 0.0);
      };
      slopes.push_back((loss_at(by) - loss_at(-by)) / (2 * by));
    }
    return slopes;
  }

  static void check_gradients(const Session& session, const SessionOptions& options,
                              const std::map<std::string, std::vector<double>>& gradients,
                              double times, double tolerance) {
    for (auto [name, expected] : gradients) {
      BOOST_TEST_INFO_SCOPE(name);
      const bool is_frozen =
          !options.groups.empty() && std::ranges::count(options.groups[0].members, name) > 0;
      if (is_frozen) continue;
      for (double& slope : expected) slope *= times;
      check_near(session.gradient(name).read_to_vec(), expected, tolerance);
    }
  }

  const OnDevice& on_;
  Model model_;
  Shape shape_;
  Shape output_shape_;
  std::vector<float> x_;
  std::vector<float> upstream_;
  LayerReference reference_;
  Rows rows_;
  std::vector<double> outputs_;
  std::vector<double> input_gradient_;
  std::map<std::string, std::vector<double>> gradients_;
};

inline SessionOptions with_precision(Precision precision) {
  return {.objective = Mse{}, .optimizer = Sgd{}, .precision = precision};
}

inline void check_layers(const OnDevice& on, const std::vector<Layer>& layers,
                         std::int64_t rows = 6) {
  const GradientCheck model(on, {Stack{layers}}, rows);
  model.check(with_precision(Precision::fp32), 2e-5);
  model.check_second_order(with_precision(Precision::fp32), 5e-5);
}

}  // namespace tenure::testing
