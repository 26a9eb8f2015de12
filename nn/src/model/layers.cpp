#include <array>
#include <cmath>

#include <tenure/internal/fail.hpp>
#include <tenure/internal/random.hpp>
#include <tenure/nn/layers.hpp>

namespace tenure {
namespace {

using namespace detail;

Parameter uniform(const Shape& shape, float bound, std::uint64_t seed) {
  std::vector<float> values(static_cast<std::size_t>(shape.elements()));
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = bound * ((2 * random_unit<float>(seed, i)) - 1);
  }
  return {shape, values};
}

Parameter per_feature(std::int64_t features, float value) {
  if (features <= 0) fail("BatchNorm", "the width must be positive, not ", features);
  return {{features}, std::vector<float>(static_cast<std::size_t>(features), value)};
}

}  // namespace

Dense Dense::random(std::int64_t inputs, std::int64_t outputs, const DenseOptions& options) {
  if (inputs <= 0 || outputs <= 0) {
    fail("Dense::random", "widths must be positive, not ", inputs, " and ", outputs);
  }
  const float bound = 1 / std::sqrt(static_cast<float>(inputs));
  Dense dense{.weights = uniform({outputs, inputs}, bound, random_bits(options.seed, 0)),
              .activation = options.activation};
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

std::string_view kind_of(const Layer& layer) {
  constexpr std::array<std::string_view, std::variant_size_v<Layer::variant>> kNames{
      "Dense", "BatchNorm", "Dropout", "Scaling", "View", "Stack", "Parallel"};
  return kNames.at(layer.index());
}

}  // namespace tenure
