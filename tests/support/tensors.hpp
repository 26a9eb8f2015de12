#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include <tenure/tensor.hpp>

#include "testing.hpp"

namespace tenure::testing {

template <class T = float>
Tensor<T> upload(const OnDevice& on, const Shape& shape, const std::vector<T>& values) {
  return Tensor<T>::from_values(on.pool, shape, values, on.stream);
}

/// The same numbers as another element type.
template <class To, class From>
std::vector<To> converted(const std::vector<From>& values) {
  std::vector<To> result;
  result.reserve(values.size());
  for (const From value : values) result.push_back(static_cast<To>(value));
  return result;
}

inline std::vector<std::int64_t> random_labels(std::int64_t count, std::int64_t classes,
                                               unsigned seed) {
  std::mt19937 engine(seed);
  std::vector<std::int64_t> labels(count);
  for (std::int64_t& label : labels) label = static_cast<std::int64_t>(engine() % classes);
  return labels;
}

}  // namespace tenure::testing
