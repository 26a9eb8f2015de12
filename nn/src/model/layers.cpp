// Making layers, and comparing them.
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include <tenure/internal/fail.hpp>
#include <tenure/internal/random.hpp>
#include <tenure/nn/layers.hpp>

#include "uniform.hpp"

namespace tenure {
namespace {

using namespace detail;

Parameter per_feature(std::int64_t features, float value) {
  if (features <= 0) fail("BatchNorm", "the width must be positive, not ", features);
  return Parameter::filled({features}, value);
}

}  // namespace

Dense Dense::random(std::int64_t inputs, std::int64_t outputs, const DenseOptions& options) {
  if (inputs <= 0 || outputs <= 0) {
    fail("Dense::random", "widths must be positive, not ", inputs, " and ", outputs);
  }
  const auto fan_in = static_cast<float>(inputs);
  const float bound = 1 / std::sqrt(fan_in);
  Dense dense{.activation = options.activation};
  float weight_bound = bound;
  if (options.activation == Activation::sine) {
    if (!(options.frequency > 0 && std::isfinite(options.frequency))) {
      fail("Dense::random", "the frequency must be positive, not ", options.frequency);
    }
    dense.frequency = options.frequency;
    weight_bound = options.is_first_layer ? 1 / fan_in : std::sqrt(6 / fan_in) / options.frequency;
  }
  dense.weights = uniform({outputs, inputs}, weight_bound, random_bits(options.seed, 0));
  if (options.bias) dense.bias = uniform({outputs}, bound, random_bits(options.seed, 1));
  return dense;
}

BatchNorm::BatchNorm(std::int64_t features, float with_momentum)
    : BatchNorm(per_feature(features, 1), per_feature(features, 0), with_momentum) {}

BatchNorm::BatchNorm(const Parameter& with_scale, const Parameter& with_bias, float with_momentum)
    : scale(with_scale),
      bias(with_bias),
      running_mean(per_feature(scale.shape().elements(), 0)),
      running_variance(per_feature(scale.shape().elements(), 1)),
      momentum(with_momentum) {}

BatchNorm BatchNorm::then(Activation function) const {
  BatchNorm copy = *this;
  copy.activation = function;
  return copy;
}

Embedding Embedding::random(std::int64_t entries, std::int64_t width,
                            const EmbeddingOptions& options) {
  if (entries <= 0 || entries > kMaxEntries || width <= 0 || options.inputs <= 0) {
    fail("Embedding::random", "it needs 1 to ", kMaxEntries,
         " entries, and a positive width and count of inputs, not ", entries, ", ", width, " and ",
         options.inputs);
  }
  const Shape shape{entries, width};
  std::vector<float> values(static_cast<std::size_t>(shape.elements()));
  for (std::size_t i = 0; i < values.size(); ++i) {  // By Box and Muller's transform.
    const double radius = std::sqrt(-2 * std::log(1 - random_unit<double>(options.seed, 2 * i)));
    const double angle = 2 * std::numbers::pi * random_unit<double>(options.seed, (2 * i) + 1);
    values[i] = static_cast<float>(radius * std::cos(angle));
  }
  return {{shape, values}, options.inputs};
}

Parallel residual(std::vector<Layer> layers) {
  return {.branches = {Identity{}, Stack{std::move(layers)}}, .combine = Combine::add};
}

Parallel composite(const std::vector<CompositePart>& parts) {
  std::int64_t inputs = 0;
  for (const CompositePart& part : parts) {
    if (part.inputs <= 0 || part.inputs > std::numeric_limits<std::int64_t>::max() - inputs)
      fail("composite", "a part cannot take ", part.inputs, " inputs");
    inputs += part.inputs;
  }
  Parallel all;
  for (std::int64_t first = 0; const CompositePart& part : parts) {
    all.branches.emplace_back(Stack{{Columns{inputs, first, part.inputs}, part.layer}});
    first += part.inputs;
  }
  return all;
}

bool operator==(const CustomLayer& a, const CustomLayer& b) {
  return a.type == b.type && a.inputs == b.inputs && a.outputs == b.outputs &&
         a.parameters == b.parameters && a.settings == b.settings;
}

bool operator==(const Stack&, const Stack&) = default;
bool operator==(const Parallel&, const Parallel&) = default;

// Clang 22 crashes on the variant's own comparison, which is recursive here.
bool operator==(const Layer& a, const Layer& b) {
  const auto equals_b = [&b]<class Kind>(const Kind& layer) {
    const Kind* other = std::get_if<Kind>(&b);
    return other != nullptr && layer == *other;
  };
  return std::visit(equals_b, a);
}

std::string_view name_of(Combine combine) {
  constexpr std::array kNames{"concat", "add", "avg", "filter"};
  return detail::name_among(kNames, combine, "a way to combine");
}

}  // namespace tenure
