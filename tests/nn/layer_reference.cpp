#include "layer_reference.hpp"

#include <cmath>
#include <numeric>
#include <span>

#include "reference.hpp"

namespace tenure::testing {
namespace {

Rows joined(const std::vector<Rows>& parts) {
  Rows whole{0, {}};
  for (const Rows& part : parts) whole.width += part.width;
  for (std::size_t row = 0; row < parts.front().count(); ++row) {
    for (const Rows& part : parts) {
      const double* first = &part.values[row * part.width];
      whole.values.insert(whole.values.end(), first, first + part.width);
    }
  }
  return whole;
}

Rows softmax(Rows x) {
  for (double& value : x.values) value = std::exp(value);
  for (std::size_t start = 0; start < x.values.size(); start += x.width) {
    const std::span row(&x.values[start], x.width);
    const double sum = std::accumulate(row.begin(), row.end(), 0.0);
    for (double& value : row) value /= sum;
  }
  return x;
}

}  // namespace

LayerReference::LayerReference(const Model& model, bool in_training)
    : root_(model.root), in_training_(in_training) {
  for (const auto& [name, parameter] : model.weights()) parameters[name] = parameter.to_doubles();
}

Rows LayerReference::apply(const std::string& prefix, const Layer& layer, const Rows& x) const {
  return std::visit([&](const auto& own) { return this->apply(prefix, own, x); }, layer);
}

Rows LayerReference::apply(const std::string& prefix, const Dense& dense, const Rows& x) const {
  const std::vector<double>& weights = parameters.at(prefix + "weight");
  const double* bias = dense.bias ? parameters.at(prefix + "bias").data() : nullptr;
  Rows y{weights.size() / x.width, {}};
  for (std::size_t row = 0; row < x.count(); ++row) {
    for (std::size_t out = 0; out < y.width; ++out) {
      const double* first = &x.values[row * x.width];
      y.values.push_back(dense.frequency * std::inner_product(first, first + x.width,
                                                              &weights[out * x.width],
                                                              bias != nullptr ? bias[out] : 0));
    }
  }
  return {y.width, activate(dense.activation, y.values)};
}

Rows LayerReference::apply(const std::string& prefix, const BatchNorm& norm, Rows x) const {
  const auto rows = static_cast<double>(x.count());
  for (std::size_t column = 0; column < x.width; ++column) {
    const auto own = [&](const char* name) { return parameters.at(prefix + name)[column]; };
    const auto each = [&](const auto& visit) {
      for (std::size_t at = column; at < x.values.size(); at += x.width) visit(x.values[at]);
    };
    double mean = in_training_ ? 0 : own("running_mean");
    double variance = in_training_ ? 0 : own("running_var");
    if (in_training_) {
      each([&](double value) { mean += value / rows; });
      each([&](double value) { variance += (value - mean) * (value - mean) / rows; });
    }
    each([&, scale = own("weight"), bias = own("bias")](double& value) {
      value = ((value - mean) / std::sqrt(variance + norm.epsilon) * scale) + bias;
    });
  }
  return {x.width, activate(norm.activation, x.values)};
}

Rows LayerReference::apply(const std::string& prefix, const LayerNorm& norm, Rows x) const {
  const auto width = static_cast<double>(x.width);
  for (std::size_t start = 0; start < x.values.size(); start += x.width) {
    const std::span row(&x.values[start], x.width);
    const double mean = std::accumulate(row.begin(), row.end(), 0.0) / width;
    double variance = 0;
    for (const double value : row) variance += (value - mean) * (value - mean) / width;
    for (std::size_t column = 0; column < x.width; ++column) {
      row[column] = ((row[column] - mean) / std::sqrt(variance + norm.epsilon) *
                     parameters.at(prefix + "weight")[column]) +
                    parameters.at(prefix + "bias")[column];
    }
  }
  return {x.width, activate(norm.activation, x.values)};
}

Rows LayerReference::apply(const std::string& prefix, const Embedding& embedding,
                           const Rows& x) const {
  const std::int64_t width = embedding.weights.shape()[1];
  Rows y{x.width * width, {}};
  for (const double index : x.values) {
    const double* entry = &parameters.at(prefix + "weight").at(std::llround(index) * width);
    y.values.insert(y.values.end(), entry, entry + width);
  }
  return y;
}

Rows LayerReference::apply(const std::string& /*prefix*/, const Dropout& /*dropout*/,
                           Rows x) const {
  if (!in_training_) return x;
  for (std::size_t at = 0; at < x.values.size(); ++at) x.values[at] *= dropout_factors.at(at);
  return x;
}

Rows LayerReference::apply(const std::string& prefix, const Scaling& /*scaling*/, Rows x) const {
  for (std::size_t at = 0; at < x.values.size(); ++at) {
    const auto own = [&](const char* name) { return parameters.at(prefix + name)[at % x.width]; };
    x.values[at] = ((x.values[at] - own("center")) * own("factor")) + own("offset");
  }
  return x;
}

Rows LayerReference::apply(const std::string& /*prefix*/, const View& view, const Rows& x) {
  return {static_cast<std::size_t>(view.shape.extents().back()), x.values};
}

Rows LayerReference::apply(const std::string& prefix, const Stack& stack, Rows x) const {
  for (std::size_t index = 0; index < stack.children.size(); ++index) {
    x = apply(prefix + std::to_string(index) + ".", stack.children[index], x);
  }
  return x;
}

Rows LayerReference::apply(const std::string& prefix, const Parallel& parallel,
                           const Rows& x) const {
  std::vector<Rows> parts;
  parts.reserve(parallel.branches.size());
  for (const Layer& branch : parallel.branches) {
    parts.push_back(apply(prefix + std::to_string(parts.size()) + ".", branch, x));
  }
  if (parallel.combine == Combine::concat) return joined(parts);

  Rows sum{parts.front().width, std::vector<double>(parts.front().values.size())};
  const double even = parallel.combine == Combine::avg ? 1 / static_cast<double>(parts.size()) : 1;
  const Rows shares = parallel.combine == Combine::filter
                          ? softmax(apply(prefix + "gate.", parallel.gate.value(), x))
                          : Rows{parts.size(), std::vector(parts.size() * sum.count(), even)};
  for (std::size_t branch = 0; branch < parts.size(); ++branch) {
    for (std::size_t at = 0; at < sum.values.size(); ++at) {
      sum.values[at] +=
          shares.values[(at / sum.width * parts.size()) + branch] * parts[branch].values[at];
    }
  }
  return sum;
}

Rows LayerReference::apply(const std::string& prefix, const HashGrid& grid, const Rows& x) const {
  const std::vector<double>& table = parameters.at(prefix + "weight");
  Rows y{static_cast<std::size_t>(grid.outputs()), std::vector<double>(x.count() * grid.outputs())};
  each_grid_term(grid, x, [&](std::size_t output, std::size_t number, double weight) {
    y.values[output] += weight * table.at(number);
  });
  return y;
}

}  // namespace tenure::testing
