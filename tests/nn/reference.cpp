#include "reference.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>

namespace tenure::testing {
namespace {

using Numbers = ReferenceNetwork::Numbers;

double sigmoid(double z) { return 1 / (1 + std::exp(-z)); }

}  // namespace

double activate(Activation activation, double z) {
  switch (activation) {
    case Activation::linear:
      return z;
    case Activation::relu:
      return std::max(z, 0.0);
    case Activation::silu:
      return z * sigmoid(z);
    case Activation::gelu:
      return z / 2 *
             (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (z + (0.044715 * z * z * z))));
    case Activation::tanh:
      return std::tanh(z);
    case Activation::sigmoid:
      return sigmoid(z);
    case Activation::leaky_relu:
      return z < 0 ? 0.01 * z : z;
    case Activation::relu2:
      return z < 0 ? 0 : z * z;
    case Activation::sine:
      return std::sin(z);
    case Activation::softplus:
      return z > 40 ? z : std::log1p(std::exp(z));
    case Activation::squareplus:
      return (z + std::sqrt((z * z) + 4)) / 2;
    case Activation::exponential:
      return std::exp(z);
    case Activation::elu:
      return z > 0 ? z : std::exp(z) - 1;
  }
  return std::nan("");
}

Numbers activate(Activation activation, Numbers sums) {
  for (double& z : sums) z = activate(activation, z);
  return sums;
}

namespace {

template <class Function>
double slope_at(double x, const Function& function) {
  constexpr double kStep = 1e-7;
  return (function(x + kStep) - function(x - kStep)) / (2 * kStep);
}

}  // namespace

ReferenceNetwork::ReferenceNetwork(const Model& model, const SessionOptions& options)
    : options_(options) {
  for (const auto& [name, parameter] : model.weights()) {
    const Numbers zeros(parameter.shape().elements());
    variables_[name] = {parameter.to_doubles(), zeros, zeros, zeros};
  }
  for (const Layer& layer : model.root.children) {
    const auto& dense = std::get<Dense>(layer);
    const std::string place = std::to_string(layers_.size());
    layers_.push_back({static_cast<std::size_t>(dense.weights.shape()[1]),
                       static_cast<std::size_t>(dense.weights.shape()[0]), dense.activation,
                       dense.frequency, &variables_.at(place + ".weight"),
                       dense.bias ? &variables_.at(place + ".bias") : nullptr});
  }
}

Numbers ReferenceNetwork::Linear::sums(const Numbers& x) const {
  Numbers result;
  for (std::size_t start = 0; start < x.size(); start += inputs) {
    for (std::size_t o = 0; o < outputs; ++o) {
      double& sum = result.emplace_back(bias != nullptr ? bias->values[o] : 0);
      for (std::size_t i = 0; i < inputs; ++i)
        sum += weights->values[(o * inputs) + i] * x[start + i];
      sum *= frequency;
    }
  }
  return result;
}

Numbers ReferenceNetwork::Linear::backward(const Numbers& x, const Numbers& slopes) const {
  const Numbers z = sums(x);
  Numbers earlier(x.size());
  std::ranges::fill(weights->gradient, 0);
  if (bias != nullptr) std::ranges::fill(bias->gradient, 0);
  for (std::size_t at = 0; at < z.size(); ++at) {
    const std::size_t start = at / outputs * inputs;
    const std::size_t o = at % outputs;
    const double slope = slopes[at] * frequency *
                         slope_at(z[at], [this](double sum) { return activate(activation, sum); });
    if (bias != nullptr) bias->gradient[o] += slope;
    for (std::size_t i = 0; i < inputs; ++i) {
      weights->gradient[(o * inputs) + i] += slope * x[start + i];
      earlier[start + i] += slope * weights->values[(o * inputs) + i];
    }
  }
  return earlier;
}

Numbers ReferenceNetwork::forward(const Numbers& inputs) const {
  Numbers x = inputs;
  for (const Linear& layer : layers_) x = activate(layer.activation, layer.sums(x));
  return x;
}

double ReferenceNetwork::row_loss(const Numbers& outputs, const double* targets,
                                  const double* unmoved) const {
  const auto width = static_cast<double>(outputs.size());
  double total = 0;
  for (const double y : outputs) total += std::exp(y);
  const Objective objective = options_.objective.value_or(CrossEntropy{});
  double loss = 0;
  for (const double y : outputs) {
    const double t = *targets++;
    const double constant = *unmoved++;
    if (const auto* entropy = std::get_if<CrossEntropy>(&objective)) {
      const double smoothing = entropy->label_smoothing;
      loss -= (((1 - smoothing) * t) + (smoothing / width)) * (y - std::log(total));
    } else if (std::holds_alternative<Mse>(objective)) {
      loss += (y - t) * (y - t) / width;
    } else if (std::holds_alternative<L1>(objective)) {
      loss += std::abs(y - t) / width;
    } else if (const auto* huber = std::get_if<Huber>(&objective)) {
      const double error = std::abs(y - t);
      loss +=
          (error < huber->delta ? error * error / 2 : huber->delta * (error - (huber->delta / 2))) /
          width;
    } else if (const auto* relative = std::get_if<RelativeL2>(&objective)) {
      loss += (y - t) * (y - t) / ((constant * constant) + relative->epsilon) / width;
    } else {
      if (!std::holds_alternative<BceWithLogits>(objective)) throw std::logic_error("no reference");
      loss -= ((t * std::log(sigmoid(y))) + ((1 - t) * std::log(sigmoid(-y)))) / width;
    }
  }
  return loss;
}

void ReferenceNetwork::update(Variable& variable) const {
  const Optimizer optimizer = options_.optimizer.value_or(Sgd{0});
  for (std::size_t i = 0; i < variable.values.size(); ++i) {
    const double g = variable.gradient[i];
    if (const auto* adam = std::get_if<Adam>(&optimizer)) {
      variable.mean[i] = (adam->beta1 * variable.mean[i]) + ((1 - adam->beta1) * g);
      variable.variance[i] = (adam->beta2 * variable.variance[i]) + ((1 - adam->beta2) * g * g);
      variable.values[i] -=
          adam->learning_rate * variable.mean[i] / (1 - std::pow(adam->beta1, steps_)) /
          (std::sqrt(variable.variance[i] / (1 - std::pow(adam->beta2, steps_))) + adam->epsilon);
    } else {
      variable.values[i] -= std::get<Sgd>(optimizer).learning_rate * g;
    }
  }
}

double ReferenceNetwork::step(const Numbers& inputs, const Numbers& targets) {
  std::vector<Numbers> trail{inputs};
  for (const Linear& layer : layers_) {
    trail.push_back(activate(layer.activation, layer.sums(trail.back())));
  }

  const std::size_t width = layers_.back().outputs;
  const double share = static_cast<double>(width) / static_cast<double>(targets.size());
  double loss = 0;
  Numbers slopes;
  for (std::size_t start = 0; start < targets.size(); start += width) {
    const Numbers row(&trail.back()[start], trail.back().data() + start + width);
    loss += share * row_loss(row, &targets[start], row.data());
    for (std::size_t o = 0; o < width; ++o) {
      slopes.push_back(share * slope_at(row[o], [&](double y) {
                         Numbers moved = row;
                         moved[o] = y;
                         return row_loss(moved, &targets[start], row.data());
                       }));
    }
  }

  ++steps_;
  for (std::size_t index = layers_.size(); index-- > 0;) {
    const Linear& layer = layers_[index];
    slopes = layer.backward(trail[index], slopes);
    update(*layer.weights);
    if (layer.bias != nullptr && !options_.freeze_biases) update(*layer.bias);
  }
  return loss;
}

}  // namespace tenure::testing
